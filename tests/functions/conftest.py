import sys

import pytest

import ans_tune


@pytest.fixture
def run(workers, monkeypatch):
    """Runs a function through the real API and trainer, in this process. `run.notices` are what was said."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(function, **keys):
        study = {
            "name": "s",
            "function": function,
            "objectives": {"score": "maximize"},
            "space": {"x": [1, 2, 3]},
        }
        return ans_tune.run(study | keys, on_progress=run.listen)

    run.notices = []
    run.listen = lambda progress: run.notices.extend(progress.notices)
    return run
