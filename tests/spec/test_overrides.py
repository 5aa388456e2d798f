"""`--set KEY=VALUE`."""

import pytest

from ans_tune.errors import InputError
from ans_tune.spec.reader import parse_assignments

STUDY = "data: {name: mnist, limit: 500}\nspace: {method: ans, lr: 0.1}\n"


def assign(*words):
    return parse_assignments(list(words), "--set")


def test_values_are_read_as_in_a_file():
    assert assign("lr=1e-3", " width = [8, 16]", "pruning=false", "ans.beta={low: 1, high: 2}") == {
        "lr": 0.001,
        "width": [8, 16],
        "pruning": False,
        "ans.beta": {"low": 1, "high": 2},
    }


def test_names_and_paths_stay_as_typed():
    assert assign("name=1.10", "data=runs #2/a=b") == {"name": "1.10", "data": "runs #2/a=b"}


@pytest.mark.parametrize("word", ["lr", "=1", "lr=", "width=[8"])
def test_a_malformed_assignment_is_refused(word):
    with pytest.raises(InputError, match="--set"):
        assign(word)


def test_every_level_can_be_set(read):
    spec = read(STUDY, assign("epochs=9", "lr=0.2", "space.width=8", "limit=50", "pruning.first_epoch=2"))
    assert spec.space == {"method": "ans", "lr": 0.2, "width": 8}
    assert (spec.data.name, spec.data.limit, spec.rungs) == ("mnist", 50, [2, 6])


def test_seed_is_the_studys_unless_prefixed(read):
    spec = read(STUDY, assign("seed=4", "search=grid", "space.seed=[1, 2]"))
    assert (spec.seed, spec.space["seed"]) == (4, [1, 2])


def test_a_setting_changes_the_default_space_of_this_study_only(read):
    default = read("data: digits").space
    assert read("data: digits", assign("width=8")).space == default | {"width": 8}
    assert read("data: digits").space == default


def test_a_new_source_keeps_the_limit_and_is_relative_to_the_working_directory(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    data = read(STUDY, assign("data.path=images")).data
    assert (data.name, data.path, data.limit) == (None, str(tmp_path.parent / "images"), 500)
    assert read(STUDY, assign("data.path=digits")).data.name == "digits"


def test_a_whole_section_is_replaced(read):
    assert read(STUDY, assign("data=digits")).data.limit is None


def test_null_lifts_a_limit(read):
    assert read(STUDY, assign("limit=null")).data.limit is None


def test_a_wrong_override_is_blamed_and_not_the_file(refusal):
    assert refusal(STUDY, assign("lr=-1")).startswith("--set: space.lr: -1 is not allowed")
    assert "Did you mean 'width'?" in refusal(STUDY, assign("widht=8"))
