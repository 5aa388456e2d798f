# The public API. Type checkers read these imports, and so does __init__.py, which makes each on first use.
# isort: skip_file

from ans_tune.api.dashboards import dashboard as dashboard
from ans_tune.api.lifecycle import clean as clean, delete as delete, rename as rename
from ans_tune.api.machine import doctor as doctor
from ans_tune.api.models import auto as auto, confirm as confirm, export as export
from ans_tune.api.results import (
    compare as compare,
    figures as figures,
    frame as frame,
    heatmap as heatmap,
    logs as logs,
    report as report,
    status as status,
    trials as trials,
)
from ans_tune.api.studies import (
    check as check,
    enqueue as enqueue,
    fork as fork,
    presets as presets,
    resume as resume,
    run as run,
    schema as schema,
    stop as stop,
    submit as submit,
)
from ans_tune.api.versus import versus as versus
from ans_tune.api.estimators import AutoClassifier as AutoClassifier, AutoRegressor as AutoRegressor
from ans_tune.callbacks.lightning import LightningCallback as LightningCallback
from ans_tune.callbacks.transformers import TransformersCallback as TransformersCallback
from ans_tune.catalog.setting import Setting as Setting
from ans_tune.errors import AnsTuneError as AnsTuneError, InputError as InputError, Interrupted as Interrupted
from ans_tune.functions.trial import RunningTrial as RunningTrial
from ans_tune.inference.evaluation import Evaluation as Evaluation
from ans_tune.inference.model import Model as Model, evaluate as evaluate, load as load, predict as predict
from ans_tune.methods.base import Method as Method
from ans_tune.methods.layers import (
    AnsGate as AnsGate,
    AnsGate2d as AnsGate2d,
    DepthProcess as DepthProcess,
    DepthProcess2d as DepthProcess2d,
)
from ans_tune.records import (
    Confirmation as Confirmation,
    Enqueued as Enqueued,
    Plan as Plan,
    Progress as Progress,
    Status as Status,
    Trial as Trial,
)
from ans_tune.removal import Removal as Removal
from ans_tune.reports.pages.comparison import Comparison as Comparison
from ans_tune.reports.pages.heatmap import Heatmap as Heatmap
from ans_tune.scoring.own_scores import scores as scores
from ans_tune.server.api.serve import serve as serve
from ans_tune.server.model.server import serve_model as serve_model
from ans_tune.studies.versus import Versus as Versus
