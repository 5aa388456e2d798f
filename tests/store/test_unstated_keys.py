"""A study file that is run again keeps the stored value of the keys whose default has changed."""

import pytest

import ans_tune
from ans_tune.spec.difference import differences
from ans_tune.spec.reader import read_study
from ans_tune.spec.unstated_keys import with_defaults_of

PLAIN = {"name": "s", "data": "digits"}


def test_a_default_that_has_changed_gives_way_to_the_stored_value():
    stored = read_study(PLAIN | {"search": "tpe", "pruning": {"rule": "forecast", "scheduler": "halving"}})
    assert with_defaults_of(stored, read_study(PLAIN)).document() == stored.document()


@pytest.mark.parametrize(
    ("stored", "given", "change"),
    [
        ({"epochs": 5}, {"epochs": 27}, "epochs: 5 -> 27"),
        ({"epochs": 5}, {}, "epochs: 5 -> 27"),
        ({"model": "cnn"}, {}, "model: cnn -> mlp"),
        ({"pruning": False}, {"pruning": True}, "pruning: false -> {"),
        ({"data": {"name": "digits", "limit": 50}}, {}, "data.limit: 50 -> not given"),
        ({"select": {"max_ece": 0.1}}, {}, "select: {max_ece: 0.1} -> {}"),
    ],
)
def test_a_stated_key_and_a_dropped_one_are_changes(stored, given, change):
    stored = read_study(PLAIN | stored)
    (found,) = differences(stored, with_defaults_of(stored, read_study(PLAIN | given)))
    assert found.startswith(change)


def test_the_keys_that_say_how_to_run_are_not_kept():
    given = with_defaults_of(read_study(PLAIN | {"keep_weights": 2, "time_limit": 5}), read_study(PLAIN))
    assert given.document() == read_study(PLAIN).document()


def test_the_study_goes_on_and_says_what_it_kept(workers):
    notices = []
    ans_tune.run(PLAIN | {"epochs": 2, "search": "random"}, trials=1)
    ans_tune.run(
        PLAIN | {"epochs": 2}, trials=2, on_progress=lambda progress: notices.extend(progress.notices)
    )
    assert [trial.epochs for trial in ans_tune.trials("s")] == [2, 2]
    assert any("search: forest -> random" in notice for notice in notices)
