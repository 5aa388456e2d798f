import pytest
from rig.samples import customers
from rig.stand_ins import shorten_auto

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


def test_the_options_reach_the_study_and_its_model(engine, monkeypatch):
    shorten_auto(monkeypatch, trials=2)
    table = customers().assign(w=lambda rows: 1 + rows.index % 3, who=lambda rows: rows.index // 4)
    table.to_csv("t.csv", index=False)
    columns = {"weights": "w", "group": "who", "drop": "age"}
    model = ans_tune.auto("t.csv", target="plan", metric="auc", families="linear", **columns)
    assert {trial.params["method"] for trial in ans_tune.trials("t")} == {"linear"}
    assert ans_tune.status("t").rule == "the highest AUC"
    assert len(model.predict(table.drop(columns=list(columns.values())))) == len(table)
