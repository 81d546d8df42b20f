"""A log that is cheaper to write, changes that keep old values, and the claim on one Redis."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_BOOKKEEPING = {"generation", "version", "created_at", "started_at", "longest_window_seconds"}


def upgrade() -> None:
    for table in ("decisions", "rewards"):
        op.add_column(table, sa.Column("idempotency_key", sa.Text))
    op.add_column("checkpoints", sa.Column("arrivals", sa.LargeBinary))
    op.add_column("shards", sa.Column("time_ms", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "redis_claim",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("renewals", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO redis_claim VALUES ('', 0)")
    op.create_table(
        "log_counts",
        sa.Column("generation", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("decisions", sa.BigInteger, nullable=False),
        sa.Column("rewards", sa.BigInteger, nullable=False),
        sa.Column("pending", sa.BigInteger, nullable=False),
    )
    op.execute("INSERT INTO log_counts SELECT generation, decisions, rewards, 0 FROM checkpoints")
    op.create_table(
        "pending_rewards",
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("pull", sa.BigInteger, nullable=False),
        sa.Column("rewarded_ms", sa.BigInteger, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("late", sa.Boolean, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("first", sa.Boolean, nullable=False),
        sa.Column("previous", sa.Double, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("decided_ms", sa.BigInteger, nullable=False),
        sa.Column("probability", sa.Double),
        sa.Column("choices", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sqlite_with_rowid=False,
    )
    op.add_column("changes", sa.Column("old_values", sa.Text, nullable=False, server_default="{}"))
    _keep_old_values()
    op.drop_column("changes", "definition")


def _keep_old_values() -> None:
    """Each change held the whole definition after it. Two neighbours tell what it replaced."""
    connection = op.get_bind()
    one = "WHERE name = :name AND version = :version"
    read = sa.text(f"SELECT kind, definition FROM changes {one}")
    write = sa.text(f"UPDATE changes SET old_values = :old_values {one}")
    keys = connection.execute(sa.text("SELECT name, version FROM changes ORDER BY name, version"))
    old = None
    for key in keys.mappings().all():
        kind, definition = connection.execute(read, dict(key)).one()
        new = definition and json.loads(definition)
        if old and new and kind != "created" and old["name"] == new["name"]:
            before = _replaced(old, new)
            for old_arm, new_arm in zip(old["arms"], new["arms"], strict=False):
                before |= _replaced(old_arm, new_arm)
            text = json.dumps(before, separators=(",", ":"))
            connection.execute(write, {**key, "old_values": text})
        old = new


def _replaced(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    fields = (field for field in old if field != "arms" and field not in _BOOKKEEPING)
    return {f: old[f] for f in fields if json.dumps(old[f]) != json.dumps(new.get(f))}
