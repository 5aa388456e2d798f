"""The scores of regression, and the retrainings of `confirm`."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("rmse", "calibration_error", "log_likelihood", "noise", "train_rmse"):
        op.add_column("ans_epochs", sa.Column(name, sa.Double))
    op.create_table(
        "ans_confirmations",
        sa.Column("study", sa.Integer, sa.ForeignKey("ans_studies.id"), primary_key=True),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("scores", sa.JSON, nullable=False),
    )
