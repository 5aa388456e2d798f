"""Find the regulariser and the settings that make a neural network both accurate and calibrated.

The names in `__all__` are the public API. Each is imported on first use, which keeps `--help` quick and
keeps the database libraries out of workers.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ans_tune.api import (
        auto,
        check,
        clean,
        compare,
        confirm,
        dashboard,
        delete,
        doctor,
        enqueue,
        export,
        figures,
        fork,
        frame,
        heatmap,
        presets,
        rename,
        report,
        resume,
        run,
        schema,
        status,
        stop,
        submit,
        trials,
    )
    from ans_tune.api.estimators import AutoClassifier, AutoRegressor
    from ans_tune.catalog.setting import Setting
    from ans_tune.errors import AnsTuneError, InputError, Interrupted
    from ans_tune.functions.trial import RunningTrial
    from ans_tune.inference.evaluation import Evaluation
    from ans_tune.inference.model import Model, evaluate, load, predict
    from ans_tune.methods.base import Method
    from ans_tune.methods.layers import AnsGate, DepthProcess
    from ans_tune.records import Confirmation, Enqueued, Plan, Progress, Status, Trial
    from ans_tune.removal import Removal
    from ans_tune.reports.pages.comparison import Comparison
    from ans_tune.reports.pages.heatmap import Heatmap
    from ans_tune.scoring.own_scores import scores
    from ans_tune.server.api.serve import serve
    from ans_tune.server.model.server import serve_model

__all__ = [
    "AnsGate",
    "AnsTuneError",
    "AutoClassifier",
    "AutoRegressor",
    "Comparison",
    "Confirmation",
    "DepthProcess",
    "Enqueued",
    "Evaluation",
    "Heatmap",
    "InputError",
    "Interrupted",
    "Method",
    "Model",
    "Plan",
    "Progress",
    "Removal",
    "RunningTrial",
    "Setting",
    "Status",
    "Trial",
    "auto",
    "check",
    "clean",
    "compare",
    "confirm",
    "dashboard",
    "delete",
    "doctor",
    "enqueue",
    "evaluate",
    "export",
    "figures",
    "fork",
    "frame",
    "heatmap",
    "load",
    "predict",
    "presets",
    "rename",
    "report",
    "resume",
    "run",
    "schema",
    "scores",
    "serve",
    "serve_model",
    "status",
    "stop",
    "submit",
    "trials",
]

_HOMES = {
    "Evaluation": "inference.evaluation",
    "Method": "methods.base",
    "Setting": "catalog.setting",
    "Comparison": "reports.pages.comparison",
    "Heatmap": "reports.pages.heatmap",
    "RunningTrial": "functions.trial",
    "Removal": "removal",
    "scores": "scoring.own_scores",
    "serve": "service.server",
    "serve_model": "model_server.server",
    **dict.fromkeys(("AutoClassifier", "AutoRegressor"), "api.estimators"),
    **dict.fromkeys(("AnsGate", "DepthProcess"), "methods.layers"),
    **dict.fromkeys(("AnsTuneError", "InputError", "Interrupted"), "errors"),
    **dict.fromkeys(("Confirmation", "Enqueued", "Plan", "Progress", "Status", "Trial"), "records"),
    **dict.fromkeys(("Model", "evaluate", "load", "predict"), "inference.model"),
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ans_tune' has no attribute '{name}'")
    return getattr(importlib.import_module(f"ans_tune.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
