import pytest
from rig.samples import customers

import ans_tune


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "aucc"}, "--metric aucc is not known. Did you mean 'auc'"),
        ({"metric": "MAE", "task": "classification"}, "--metric mae is for regression"),
        ({"families": "trees,forests"}, "--families has no 'forests'"),
        ({"group": ["age", "plan"]}, "^--group: "),
        ({"drop": "age,incom"}, "--drop .* Did you mean 'income'"),
    ],
)
def test_a_wrong_option_is_refused_by_its_name(workers, options, cause):
    customers().to_csv("t.csv", index=False)
    with pytest.raises(ans_tune.InputError, match=cause):
        ans_tune.auto("t.csv", target="plan", **options)
    assert ans_tune.status() == []
