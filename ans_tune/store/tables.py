"""The tables that ans-tune reads and writes.

Optuna creates and owns the first group. Declaring the columns here lets a batch of trials be stored in one
transaction with their curves, and lets `status` answer without importing Optuna.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    Enum,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)

DECLARED_OPTUNA_REVISION = "v3.2.0.a"
"""The revision of Optuna's schema that the columns below were taken from."""
REVISIONS = ("1", "2", "3", "4", "5")
"""Every version of our tables, oldest first. storage/migrations leads from each to the next."""
VERSION_TABLE = "ans_version"
UID_KEY, PRUNING_KEY = "ans_tune:uid", "ans_tune:pruning"

_optuna = MetaData()


def _optuna_table(name: str, *keys: str, **columns: object) -> Table:
    integers = (Column(key, Integer, primary_key=index == 0) for index, key in enumerate(keys))
    return Table(name, _optuna, *integers, *(Column(key, kind) for key, kind in columns.items()))  # type: ignore[arg-type]


optuna_studies = _optuna_table("studies", "study_id", study_name=String)
directions = _optuna_table(
    "study_directions",
    *("study_direction_id", "study_id", "objective"),
    direction=Enum("NOT_SET", "MINIMIZE", "MAXIMIZE", name="studydirection"),
)
study_attributes = _optuna_table(
    "study_system_attributes", "study_system_attribute_id", "study_id", key=String, value_json=Text
)
trials = _optuna_table(
    "trials",
    *("trial_id", "number", "study_id"),
    state=Enum("RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING", name="trialstate"),
    datetime_start=DateTime,
    datetime_complete=DateTime,
)
params = _optuna_table(
    "trial_params", "param_id", "trial_id", param_name=String, param_value=Double, distribution_json=Text
)
values = _optuna_table(
    "trial_values",
    *("trial_value_id", "trial_id", "objective"),
    value=Double,
    value_type=Enum("FINITE", "INF_POS", "INF_NEG", name="trialvaluetype"),
)
trial_attributes = _optuna_table(
    "trial_user_attributes", "trial_user_attribute_id", "trial_id", key=String, value_json=Text
)
trial_system_attributes = _optuna_table(
    "trial_system_attributes", "trial_system_attribute_id", "trial_id", key=String, value_json=Text
)

metadata = MetaData()

# Optuna's tables are not referred to by key, so that Optuna can still delete a study.
studies = Table(
    "ans_studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("uid", String(32), nullable=False, unique=True),
    Column("name", String(512), nullable=False),
    Column("spec", JSON, nullable=False),
    Column("defaults", JSON, nullable=False),
    Column("data", JSON, nullable=False),
    Column("budget", Integer, nullable=False),
    Column("artifacts", Text),
    Column("lease_token", String(32)),
    Column("lease_holder", JSON(none_as_null=True)),
    Column("lease_renewed", Double),
    Column("stop_requested", Boolean),
    Column("notices", JSON(none_as_null=True)),
    Column("expected_end", Double),
    Column("time", JSON(none_as_null=True)),  # A `TimeBudget`, if `auto` ran the study last.
    Column("auto_request", JSON(none_as_null=True)),  # What `auto` was last asked for, to go on with it.
    Column("confirmed", JSON(none_as_null=True)),  # What the verdict of the last `confirm` rests on.
    Column("out_of_time", Boolean),  # Whether its `time_limit` ended its last run.
)


def _table_by_study(name: str, *columns: Column[Any]) -> Table:
    study = Column("study", Integer, ForeignKey("ans_studies.id"), primary_key=True)
    return Table(name, metadata, study, *columns)


METRIC_COLUMNS = (
    *(
        "accuracy",
        "ece",
        "nll",
        "brier",
        "confidence",
        "rmse",
        "calibration_error",
        "log_likelihood",
        "noise",
    ),
    *("train_loss", "train_accuracy", "train_rmse", "seconds"),
)
epochs = _table_by_study(
    "ans_epochs",
    Column("trial", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    *(Column(name, Double) for name in METRIC_COLUMNS),
    Column("extras", JSON(none_as_null=True)),
)

checkpoints = _table_by_study(
    "ans_checkpoints",
    Column("trial", Integer, primary_key=True),
    Column("epoch", Integer, primary_key=True),
    Column("sha256", String(64), nullable=False),
)

# One row for each training beside a study's trials. `key` is a checksum of its settings, the seed among them,
# so filled maps share their runs. A failure has a `reason`.
reruns = _table_by_study(
    "ans_reruns",
    Column("purpose", String(16), primary_key=True),
    Column("key", String(64), primary_key=True),
    Column("settings", JSON, nullable=False),
    Column("scores", JSON, nullable=False),
    Column("reason", Text),
)

# One row for each map that `heatmap --fill` has laid out. The one asked for last has the highest `position`.
fills = _table_by_study(
    "ans_fills",
    Column("key", String(64), primary_key=True),
    Column("position", Integer, nullable=False),
    Column("plan", JSON, nullable=False),
)

# The model that `auto` last made of a study. `facts` are those of its model.json.
models = _table_by_study(
    "ans_models",
    Column("folder", Text, nullable=False),
    Column("facts", JSON, nullable=False),
)

# One row for each study that a study started from, by the `uid` and the `name` that it had then.
priors = _table_by_study(
    "ans_priors",
    Column("uid", String(32), primary_key=True),
    Column("name", String(512), nullable=False),
    Column("settings", JSON, nullable=False),
    Column("standings", JSON, nullable=False),
)

# One row for each setting that was enqueued. It has a `trial` once a driver has taken it up.
requests = Table(
    "ans_requests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study", Integer, ForeignKey("ans_studies.id"), nullable=False),
    Column("params", JSON, nullable=False),
    Column("trial", Integer),
)

queue = Table(
    "ans_queue",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("server", String(32), nullable=False),
    Column("name", String(512), nullable=False, unique=True),
    Column("call", String(16), nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("budget", Integer, nullable=False),
    Column("task", String(16), nullable=False),
    Column("state", String(16), nullable=False),
    Column("position", Integer, nullable=False),
    Column("error", Text),
    Column("submission", JSON(none_as_null=True)),
)

# Files that the store may remove once no other row uses them. `study` is only a name, for messages.
claims = Table(
    "ans_claims",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("place", Text, primary_key=True),
    Column("key", String(64), primary_key=True),
    Column("study", String(512), nullable=False),
)
