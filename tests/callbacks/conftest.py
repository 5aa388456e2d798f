import sys

import pytest

import ans_tune


@pytest.fixture
def tune(workers, monkeypatch):
    """Returns the trials of a grid. With `rests`, each that goes on at a rung is called again from its checkpoint."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def tune(function, objectives, *, rests=False, **keys):
        pruning = {"first_epoch": 2, "factor": 2, "scheduler": "promotion" if rests else "halving"}
        study = {"name": "s", "function": function, "objectives": objectives, "search": "grid", "epochs": 6}
        study |= {"pruning": pruning, "space": {"lr": [0.05, 0.01, 1e-5]}} | keys
        ans_tune.run(study, on_progress=lambda progress: tune.notices.extend(progress.notices))
        trials = ans_tune.trials(study["name"])
        assert [trial.reason for trial in trials if trial.state == "FAIL"] == []
        return trials

    tune.notices = []
    return tune
