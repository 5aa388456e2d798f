"""What the release after 0.1.0 adds. Each step only adds, with plain types, so it runs on both databases."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    _add_filled_maps()
    _add_shipped_models()
    _add_priors()
    _add_activity()
    _add_requests()
    _add_lifecycle()


def _add_filled_maps() -> None:
    op.create_table(
        "ans_fills",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("plan", sa.JSON, nullable=False),
    )
    op.create_table(
        "ans_fill_runs",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("scores", sa.JSON, nullable=False),
        sa.Column("reason", sa.Text),
    )


def _add_shipped_models() -> None:
    op.create_table(
        "ans_models",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("facts", sa.JSON, nullable=False),
    )


def _add_priors() -> None:
    op.create_table(
        "ans_priors",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("uid", sa.String(32), primary_key=True),
        sa.Column("name", sa.String(512), nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("standings", sa.JSON, nullable=False),
    )


def _add_activity() -> None:
    op.add_column("ans_studies", sa.Column("notices", sa.JSON(none_as_null=True)))
    op.add_column("ans_studies", sa.Column("expected_end", sa.Double))


def _add_requests() -> None:
    op.create_table(
        "ans_requests",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), nullable=False),
        sa.Column("params", sa.JSON, nullable=False),
        sa.Column("trial", sa.Integer),
    )


def _add_lifecycle() -> None:
    op.add_column("ans_queue", sa.Column("sent_as", sa.String(512)))
    op.add_column("ans_queue", sa.Column("spent", sa.Double))
    op.create_table(
        "ans_claims",
        sa.Column("kind", sa.String(16), primary_key=True),
        sa.Column("place", sa.Text, primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("study", sa.String(512), nullable=False),
    )
