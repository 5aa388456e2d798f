import pytest

from ans_tune.automl.network_portfolio import (
    TableSize,
    lengthened,
    network_epochs,
    network_space,
    portfolio,
    trial_seconds,
)
from ans_tune.catalog.methods import METHODS
from ans_tune.records import Trial
from ans_tune.search.packing import Packer
from ans_tune.sources.dataset import DataSummary
from ans_tune.spec.study import StudySpec

SIZES = [
    TableSize(12, 1, 1, 0, 3),
    TableSize(1000, 50, 7, 2, 8),
    TableSize(16_000, 16, 16, 26, 5),
    TableSize(2000, 2000, 2000, 2, 5),
    TableSize(500_000, 30, 6, 0, 1),
]


def study(**keys):
    return StudySpec.model_validate({"name": "s", "data": "digits", "model": "tabular"} | keys)


@pytest.mark.parametrize("seconds", [0.01, 60, 7200])
@pytest.mark.parametrize("size", SIZES)
def test_the_space_holds_the_portfolio_which_holds_both_papers_methods(size, seconds):
    epochs = network_epochs(size, seconds)
    space, first = (
        study(space=network_space(size, seconds, epochs)).search_space,
        portfolio(size, seconds, epochs),
    )
    assert all(value in space.dimensions[name] for one in first for name, value in one.items())
    assert {one["method"] for one in first} >= {*METHODS} - {"none"}


@pytest.mark.parametrize("size", SIZES)
def test_the_first_two_trials_fit_the_time(size):
    epochs = network_epochs(size, 60)
    assert sum(trial_seconds(size, one, epochs) for one in portfolio(size, 60, epochs)[:2]) < 60


@pytest.mark.parametrize(
    ("state", "method", "passes"),
    [("COMPLETE", "none", 6), ("COMPLETE", "ans", 3), ("COMPLETE", "depth", None), ("FAIL", "none", None)],
)
def test_a_longer_trial_gets_the_passes_that_its_method_can_afford(state, method, passes):
    longer = lengthened(Trial(0, state, {"method": method, "passes": 2}, 20, {"kept_epoch": 20}), 6)
    assert longer == (passes and {"method": method, "passes": passes})


def test_the_packer_counts_the_steps_of_all_folds_and_stacks_fewer_trials():
    spec = study(space={"batch_size": 10})
    plain, folded = (
        Packer(spec, DataSummary([8], 2, 1000, 1000, 0, "", folds=folds), 10, on_gpu=False)
        for folds in (None, 4)
    )
    settings = spec.search_space.settings({"batch_size": 10})
    assert folded.epoch_seconds(settings) == pytest.approx(3 * plain.epoch_seconds(settings))
    assert 4 * folded.most == plain.most
