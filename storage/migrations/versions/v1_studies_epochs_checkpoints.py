"""Studies with their leases, epochs and checkpoints."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ans_studies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("uid", sa.String(32), nullable=False, unique=True),
        sa.Column("name", sa.String(512), nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("defaults", sa.JSON, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
        sa.Column("budget", sa.Integer, nullable=False),
        sa.Column("artifacts", sa.Text),
        sa.Column("lease_token", sa.String(32)),
        sa.Column("lease_holder", sa.JSON),
        sa.Column("lease_renewed", sa.Double),
    )
    metrics = ("accuracy", "ece", "nll", "brier", "confidence", "train_loss", "train_accuracy", "seconds")
    op.create_table(
        "ans_epochs",
        *_epoch_key(),
        *(sa.Column(name, sa.Double) for name in metrics),
        sa.Column("extras", sa.JSON),
    )
    op.create_table("ans_checkpoints", *_epoch_key(), sa.Column("sha256", sa.String(64), nullable=False))


def _epoch_key() -> list[sa.Column[int]]:
    return [
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("trial", sa.Integer, primary_key=True),
        sa.Column("epoch", sa.Integer, primary_key=True),
    ]
