"""The Python API: one function for each command.

`storage` is a database URL. It defaults to ANS_TUNE_STORAGE, and then to sqlite:///ans-tune.db. `server` is the
address of an `ans-tune serve`, and defaults to ANS_TUNE_SERVER unless `storage` is given. Wrong input raises
`InputError`. Heavy modules are imported where they are needed, so that `status` stays quick.
"""

from ans_tune.api.dashboards import dashboard
from ans_tune.api.lifecycle import clean, delete, rename
from ans_tune.api.machine import doctor
from ans_tune.api.models import auto, confirm, export
from ans_tune.api.results import compare, figures, frame, heatmap, report, status, trials
from ans_tune.api.studies import check, enqueue, fork, presets, resume, run, schema, stop, submit

__all__ = [
    "auto",
    "check",
    "clean",
    "compare",
    "confirm",
    "dashboard",
    "delete",
    "doctor",
    "enqueue",
    "export",
    "figures",
    "fork",
    "frame",
    "heatmap",
    "presets",
    "rename",
    "report",
    "resume",
    "run",
    "schema",
    "status",
    "stop",
    "submit",
    "trials",
]
