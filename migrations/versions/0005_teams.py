"""Keys that cover only some experiments, and summaries of reports."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("experiments", sa.Text))
    op.create_table(
        "summaries",
        sa.Column("generation", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("events", sa.BigInteger, nullable=False),
        sa.Column("made_ms", sa.BigInteger, nullable=False),
        sa.Column("safe_to_conclude", sa.Boolean, nullable=False),
        sa.Column("has_winner", sa.Boolean, nullable=False),
        sa.Column("warnings", sa.Text, nullable=False),
    )
