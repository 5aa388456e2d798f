"""Writes out what earlier releases left unsaid, mends what they stored wrongly, and joins the tables of reruns.

It imports nothing of the package, so that it does the same whatever defaults a later release has.
"""

import math
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

# How trials trained before each of these settings existed.
_SETTINGS = {
    "keep_epoch": "last",
    "passes": 1,
    "bins": 0,
    "bin_weight": 0.3,
    "periods": 8,
    "sigma": 0.3,
    "stem": "3x3",
    "batch_norm": False,
    "backbone_lr": 5e-05,
    "beta2": 0.999,
    "anchor": 0.0,
    "label_smoothing": 0.0,
    "mixup": 0.0,
    "focal": 0.0,
    "dropout.prediction_draws": 0,
    "ans.channels": False,
    "depth.head_start": 0.0,
    "boosting.rate": 0.05,
    "boosting.rounds": 2000,
    "boosting.leaves": 31,
    "boosting.leaf_rows": 20,
    "boosting.columns": 0.6,
    "boosting.rows": 1.0,
    "boosting.l2": 0.0,
    "boosting.random_cuts": False,
    "boosting.poisson": False,
    "boosting.absolute": False,
    "extra_trees.trees": 100,
    "extra_trees.leaf_rows": 1,
    "extra_trees.columns": 0.5,
    "linear.l1": 0.0,
    "linear.penalty": 1e-06,
    "linear.straight": False,
    "svm.c": 1.0,
    "svm.ngrams": 1.0,
    "svm.embedding": 1.0,
}


def _table(name: str, *plain: str, documents: tuple[str, ...] = ()) -> sa.TableClause:
    return sa.table(name, *map(sa.column, plain), *(sa.column(one, sa.JSON) for one in documents))


_studies = _table("ans_studies", "id", "uid", documents=("spec", "defaults", "data"))


def upgrade() -> None:
    connection = op.get_bind()
    _join_reruns()
    _keep_submissions(connection)
    for name in ("time", "auto_request", "confirmed"):
        op.add_column("ans_studies", sa.Column(name, sa.JSON(none_as_null=True)))
    op.add_column("ans_studies", sa.Column("out_of_time", sa.Boolean))
    _finish_autos(connection)
    for study in connection.execute(sa.select(_studies).with_for_update()).all():
        spec, defaults = _whole_spec(study.spec, study.data), study.defaults
        if "function" not in spec:
            defaults = {name: one for name, one in _SETTINGS.items() if name not in spec["space"]} | defaults
        whole = {"spec": spec, "defaults": defaults, "data": {"reading": 1} | study.data}
        connection.execute(sa.update(_studies).where(_studies.c.id == study.id).values(whole))
        for name, span in spec["space"].items():
            if isinstance(span, dict) and isinstance(span.get("step"), float):
                _round_to_steps(connection, study, name, span)


def _join_reruns() -> None:
    op.create_table(
        "ans_reruns",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("purpose", sa.String(16), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("scores", sa.JSON, nullable=False),
        sa.Column("reason", sa.Text),
    )
    for table, purpose, reason in (
        ("ans_confirmations", "confirm", "NULL"),
        ("ans_fill_runs", "fill", "reason"),
    ):
        op.execute(
            "INSERT INTO ans_reruns (study, purpose, key, settings, scores, reason) "
            f"SELECT study, '{purpose}', key, settings, scores, {reason} FROM {table}"
        )
        op.drop_table(table)


def _keep_submissions(connection: sa.Connection) -> None:
    """The queue held only a checksum of each. Where `resume` has replaced the arguments, they are not known."""
    with op.batch_alter_table("ans_queue") as changes:  # SQLite drops a column by itself only from 3.35.
        changes.drop_column("digest")
        changes.drop_column("sent_as")
        changes.drop_column("spent")
        changes.add_column(sa.Column("submission", sa.JSON(none_as_null=True)))
    queue = _table("ans_queue", "id", "call", documents=("arguments", "submission"))
    for row in connection.execute(sa.select(queue).where(queue.c.call != "resume")).all():
        arguments = row.arguments | (
            {"study": _with_search(row.arguments["study"])} if row.call == "run" else {}
        )
        submission = {"call": row.call, "arguments": arguments}
        connection.execute(sa.update(queue).where(queue.c.id == row.id).values(submission=submission))


def _finish_autos(connection: sa.Connection) -> None:
    """One that shipped a model, and shows no sign of a later run, is taken to have finished in its whole time."""
    documents = ("spec", "time", "auto_request")
    studies = _table("ans_studies", "id", "name", "budget", "lease_token", documents=documents)
    queue, models = _table("ans_queue", "name", "call", "state").c, _table("ans_models", "study", "folder").c
    went_on = set(
        connection.scalars(sa.select(queue.name).where((queue.call != "auto") | (queue.state != "finished")))
    )
    for study in connection.execute(
        sa.select(studies, models.folder).where(studies.c.id == models.study)
    ).all():
        known: dict[str, Any] = {"auto_request": {"folder": study.folder}}
        is_untouched = (
            study.name not in went_on
            and not study.lease_token
            and study.budget <= (study.spec.get("trials") or 0)
        )
        if is_untouched and (seconds := study.spec.get("time_limit")):
            known["time"] = {"seconds": seconds, "spent": seconds, "shipped": True}
        connection.execute(sa.update(studies).where(studies.c.id == study.id).values(known))


def _with_search(document: dict[str, Any]) -> dict[str, Any]:
    """How studies were searched and pruned before each of these keys existed."""
    spec: dict[str, Any] = {"search": "tpe"} | document
    if isinstance(spec.get("pruning"), dict):
        spec["pruning"] = {"rule": "forecast", "scheduler": "halving"} | spec["pruning"]
    return spec


def _whole_spec(stored: dict[str, Any], summary: dict[str, Any]) -> dict[str, Any]:
    spec = _with_search(stored)
    if "function" in spec:
        if isinstance(pruning := spec.get("pruning"), dict) and pruning["scheduler"] == "halving":
            spec["pruning"] = {"wait": False} | pruning
        return spec
    data = {"test": 0.2} | spec["data"]
    has_encoder = data.get("encoder", "none") != "none" or ("/" in spec["model"] and ":" not in spec["model"])
    if not has_encoder and data.get("image_size") != max(summary["shape"][1:], default=0):
        data.pop(
            "image_size", None
        )  # The first release's `auto` stored a size that it had not read the images at.
    task = "classification" if summary["classes"] else "regression"
    return {"equal_budget": False} | spec | {"data": data, "task": task}


def _round_to_steps(connection: sa.Connection, study: sa.Row[Any], name: str, span: dict[str, Any]) -> None:
    """Steps were added up in binary, which made 5.55e-17 of 0. A filled map agrees with its runs, and stays."""
    params = _table("trial_params", "trial_id", "param_name", "param_value")
    trials = _table("trials", "trial_id", "study_id").c
    marks = _table("study_system_attributes", "study_id", "key", "value_json").c
    ours = sa.select(marks.study_id).where(marks.key == "ans_tune:uid", marks.value_json == f'"{study.uid}"')
    of_study = params.c.trial_id.in_(sa.select(trials.trial_id).where(trials.study_id.in_(ours)))
    drawn = of_study & (params.c.param_name == name)
    for value in connection.scalars(sa.select(params.c.param_value).where(drawn).distinct()).all():
        if (step := _step(value, span)) != value:
            connection.execute(
                sa.update(params).where(drawn, params.c.param_value == value).values(param_value=step)
            )

    requests = _table("ans_requests", "study", "id", documents=("params",))
    reruns = _table("ans_reruns", "study", "purpose", "key", documents=("settings",))
    for table, key, document, only in (
        (requests, requests.c.id, requests.c.params, sa.true()),
        (reruns, reruns.c.key, reruns.c.settings, reruns.c.purpose == "confirm"),
    ):
        rows = (table.c.study == study.id) & only
        for found, settings in connection.execute(sa.select(key, document).where(rows)).all():
            if name in settings and (step := _step(settings[name], span)) != settings[name]:
                mended = {document: settings | {name: step}}
                connection.execute(sa.update(table).where(rows, key == found).values(mended))


def _step(value: float, span: dict[str, Any]) -> float:
    """The step that the value stands for but for rounding error. Any other value stays."""
    low, high, step = span["low"], span["high"], span["step"]
    steps = round((min(max(value, low), high) - low) / step)
    nearest = float(Decimal(str(low)) + steps * Decimal(str(step)))
    return nearest if math.isclose(value, nearest, rel_tol=1e-7, abs_tol=1e-7 * step) else value
