"""What follows from a valid study: rungs, budget, time limits, and how it differs from another."""

from pathlib import Path

import pytest

from ans_tune.catalog.settings import SETTINGS
from ans_tune.spec.difference import differences
from ans_tune.spec.reader import read_study
from ans_tune.spec.sections import DataSpec, Pruning, Selection
from ans_tune.spec.study import StudySpec


def study(**keys):
    return read_study({"data": "digits"} | keys)


@pytest.mark.parametrize(
    ("keys", "rungs"),
    [
        ({"epochs": 28}, [3, 9, 27]),
        ({"epochs": 3}, []),
        ({"pruning": False}, []),
        ({"epochs": 9, "pruning": {"first_epoch": 1, "factor": 2}}, [1, 2, 4, 8]),
        ({"search": "Grid", "space": {}}, []),
        ({"search": "grid", "space": {}, "pruning": True}, [3, 9]),
    ],
)
def test_rungs_lie_before_the_last_epoch(keys, rungs):
    assert study(**keys).rungs == rungs


def test_the_budget_never_exceeds_the_space():
    hundred = {"width": {"low": 1, "high": 100}}
    assert study(space=hundred).budget() == 60
    assert study(space=hundred, search="grid").budget() == 100
    assert study(space=hundred, trials=5).budget() == 5
    assert study(space=hundred, trials=5).budget(500) == 100


@pytest.mark.parametrize(
    ("written", "seconds"), [(90, 90), ("90s", 90), ("1.5 M", 90), (".5h", 1800), ("1d", 86400), (1e-5, 1e-5)]
)
def test_lengths_of_time(written, seconds):
    assert study(time_limit=written).time_limit == seconds


def test_stored_defaults_win_over_the_current_ones():
    spec = study(space={}, seed=7)
    assert (spec.search_space.fixed["width"], spec.search_space.fixed["seed"]) == (64, 7)
    assert spec.model_copy(update={"defaults": {"width": 5}}).search_space.fixed["width"] == 5


def test_a_cnn_starts_deep_unless_its_study_was_stored_without():
    spec = study(model="cnn", space={"method": "depth"})
    assert spec.search_space.fixed["depth.head_start"] == 100
    stored = spec.model_copy(update={"defaults": {"depth.head_start": 0.0}})
    assert stored.search_space.fixed["depth.head_start"] == 0
    assert study(space={"method": "depth"}).search_space.fixed["depth.head_start"] == 0


def test_differences_name_each_changed_key():
    before = study(space={"lr": 0.1, "width": [8, 16]})
    after = study(space={"width": [8, 32]}, epochs=5, data={"name": "digits", "limit": 50})
    assert sorted(differences(before, after)) == [
        "data.limit: not given -> 50",
        "epochs: 27 -> 5",
        "space.lr: 0.1 -> not given",
        "space.width: [8, 16] -> [8, 32]",
    ]


def test_spelling_location_and_operational_keys_are_no_difference():
    before = study(space={"lr": [1], "width": 8})
    after = study(
        space={"width": 8.0, "lr": 1.0}, epochs=27, data="elsewhere", trials=9, pack=1, time_limit=5
    )
    assert differences(before, after) == []


def test_the_manual_names_every_key_and_setting():
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / page).read_text(encoding="utf-8") for page in ("study-file.md", "data.md"))
    keys = {key for section in (StudySpec, DataSpec, Pruning, Selection) for key in section.model_fields}
    assert [
        key
        for key in (keys - {"defaults", "plugins", "workload"}) | set(SETTINGS)
        if f"`{key}`" not in manual
    ] == []
