"""Metrics, outcomes with a time of their own, and the index on subjects."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("rewards", "pending_rewards"):
        op.add_column(table, sa.Column("occurred_ms", sa.BigInteger))
        op.add_column(table, sa.Column("outcome_key", sa.Text))
    op.add_column("rewards", sa.Column("position", sa.BigInteger))
    op.create_table(
        "metric_values",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("arm", sa.Integer, primary_key=True),
        sa.Column("pull", sa.BigInteger, primary_key=True),
        sa.Column("metric", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("rewarded_ms", sa.BigInteger, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("late", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("first", sa.Boolean, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("occurred_ms", sa.BigInteger),
        sa.Column("outcome_key", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "metric_totals",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("metric", sa.Text, primary_key=True),
        sa.Column("logged", sa.BigInteger, nullable=False),
        sa.Column("merged_rows", sa.BigInteger, nullable=False),
        sa.Column("added_rows", sa.BigInteger, nullable=False),
        sa.Column("lowest", sa.Double),
        sa.Column("highest", sa.Double),
        sa.Column("delays", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "metric_sums",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("metric", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("decided_ms", sa.BigInteger, nullable=False),
        sa.Column("choices", sa.Text, nullable=False),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("sums", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pruned_metrics",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("metric", sa.Text, primary_key=True),
        sa.Column("arm", sa.Integer, primary_key=True),
        sa.Column("decisions", sa.BigInteger, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
    )
    for table in ("rewards", "metric_values"):
        op.execute(
            f"CREATE INDEX {table}_by_outcome_key ON {table} (outcome_key)"
            " WHERE outcome_key IS NOT NULL"
        )
    op.execute(
        "CREATE INDEX decisions_by_subject ON decisions"
        " (subject, (generation + 0), decided_ms, number) WHERE subject IS NOT NULL"
    )
