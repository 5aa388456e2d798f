"""A server's queue, and the flag by which `stop` reaches a driver."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("ans_studies", sa.Column("stop_requested", sa.Boolean))
    op.create_table(
        "ans_queue",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("server", sa.String(32), nullable=False),
        sa.Column("name", sa.String(512), nullable=False, unique=True),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("call", sa.String(16), nullable=False),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("budget", sa.Integer, nullable=False),
        sa.Column("task", sa.String(16), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
    )
