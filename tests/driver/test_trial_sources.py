import ans_tune
from ans_tune.driver.hosting import RunOptions
from ans_tune.driver.run import launch
from ans_tune.search.trial_source import GivenTrials, TrialSource
from ans_tune.signals import Signals
from ans_tune.spec.reader import read_study
from ans_tune.store.database import Database

STUDY = {"name": "s", "data": "digits", "trials": 9, "epochs": 2, "pruning": False}
SPACE = {"space": {"lr": {"low": 0.001, "high": 1}}}


def run_from(source):
    options = RunOptions(None, None, None, None, None, source)
    with Signals() as signals, Database(None) as database:
        launch(database, read_study(STUDY | SPACE), options, signals)
    return [(trial.params["lr"], trial.state) for trial in ans_tune.trials("s")]


def test_a_search_ends_when_its_source_has_no_more(workers):
    assert run_from(GivenTrials([{"lr": 0.5}, {"lr": 0.1}])) == [(0.5, "COMPLETE"), (0.1, "COMPLETE")]


def test_a_source_that_waits_for_a_running_trial_is_asked_again(workers):
    class OneByOne(TrialSource):
        def draw(self, wanted, trials):
            return [{"lr": 0.5 ** len(trials)}] if all(trial.finished for trial in trials) else []

    workers.available = workers.wanted = 3
    assert run_from(OneByOne()) == [(0.5**number, "COMPLETE") for number in range(9)]
