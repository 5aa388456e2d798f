import math
import statistics

import pytest
from rig.stand_ins import made_up_scores, pretend

import ans_tune
from ans_tune.store import tables
from ans_tune.store.database import Database
from ans_tune.store.reading import get_entry

SPACE = {"lr": {"low": 1e-6, "high": 1, "log": True}, "width": [32, 64, 128]}


def search(name, trials, start_from=(), **keys):
    study = {"name": name, "data": "digits", "epochs": 4, "space": SPACE} | keys
    ans_tune.run(study, trials=trials, start_from=start_from)
    return ans_tune.trials(name)


def distance(trials, best=0.01):
    """In decades. Random search has 1.5."""
    return statistics.median(abs(math.log10(trial.params["lr"] / best)) for trial in trials)


def remove(name):
    """As Optuna's dashboard deletes a study."""
    rows = tables.study_attributes
    with Database(None) as database:
        study = get_entry(database, name).optuna_id
        database.write(lambda connection: connection.execute(rows.delete().where(rows.c.study_id == study)))


def test_the_first_draws_follow_a_study_of_other_data_epochs_and_ranges(workers, store):
    other = {"method": ["none", "ans"], "lr": {"low": 1e-5, "high": 3, "log": True}, "width": [48, 64]}
    search("old", 30, data={"name": "digits", "limit": 300}, epochs=10, space=other)
    assert distance(search("warm", 10, "old")) < 0.6 < 1 < distance(search("cold", 10))


def test_its_own_results_soon_outweigh_a_misleading_study(workers):
    def best_at_a_millionth(settings, epoch):
        return made_up_scores(settings | {"lr": settings["lr"] * 1e4}, epoch)

    workers.work = lambda job: pretend(job, best_at_a_millionth)
    search("misleading", 30)
    workers.work = pretend
    trials = search("warm", 50, ["misleading"])
    assert distance(trials[:10], 1e-6) < 1
    assert distance(trials[30:]) < 0.6


def test_the_prior_outlives_its_source_in_a_resume_the_same_command_and_a_fork(workers):
    search("old", 30)
    search("warm", 1, "old")
    remove("old")
    ans_tune.fork("warm", "forked")
    ans_tune.resume("forked", trials=7)
    ans_tune.resume("warm", trials=4)
    assert distance(search("warm", 7, "old")[1:]) < 0.6
    assert distance(ans_tune.trials("forked")[1:]) < 0.6


def test_each_of_several_sources_is_announced_once(workers):
    search("a", 4), search("b", 5)
    notices = []
    study = {"name": "warm", "data": "digits", "epochs": 4, "space": SPACE, "trials": 2}
    ans_tune.run(
        study, start_from=["b", "a", "b"], on_progress=lambda progress: notices.extend(progress.notices)
    )
    assert [notice for notice in notices if "starts from" in notice] == [
        "The search starts from 4 trials of 'a'.",
        "The search starts from 5 trials of 'b'.",
    ]


def test_a_source_that_cannot_help_is_refused_before_anything_is_stored(workers):
    search("lone", 1)
    search("layers", 3, space={"layers": [1, 2, 3]})
    for source, keys, message in [
        ("layer", {}, "no study named 'layer'.*layers"),
        ("new", {}, "cannot start from itself"),
        ("lone", {}, "fewer than two of its trials have a score"),
        ("layers", {}, r"differ in none of the settings that 'new' searches \(width, lr\)"),
        ("layers", {"search": "tpe"}, "--set search=forest"),
    ]:
        with pytest.raises(ans_tune.InputError, match=message):
            search("new", 5, source, **keys)
    assert [status.name for status in ans_tune.status()] == ["lone", "layers"]
