"""Counts by feature."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "feature_counts",
        sa.Column("generation", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("decisions", sa.BigInteger, nullable=False),
        sa.Column("rewards", sa.BigInteger, nullable=False),
        sa.Column("pruned_before", sa.Text, nullable=False),
        sa.Column("model", sa.LargeBinary),
        sa.Column("counts", sa.LargeBinary),
    )
    op.create_table(
        "feature_slots",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("block", sa.BigInteger, primary_key=True),
        sa.Column("slots", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "feature_rewards",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("pull", sa.BigInteger, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("first", sa.Boolean, nullable=False),
        sa.Column("previous", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
