"""The audit's hash chain, the texts that its records name, and what stays of a pruned request."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("hitl_slack_audit", sa.Column("hash", sa.Text(), nullable=False, server_default=""))
    if connection.dialect.name == "postgresql":
        # A replica of an earlier release that still runs then fails to add a record, instead of breaking the chain.
        op.alter_column("hitl_slack_audit", "hash", server_default=None)
    op.create_table(
        "hitl_slack_chain",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("base_seq", sa.BigInteger(), nullable=False),
        sa.Column("base_hash", sa.Text(), nullable=False),
        sa.Column("head_seq", sa.BigInteger(), nullable=False),
        sa.Column("head_hash", sa.Text(), nullable=False),
    )
    op.execute("""
        INSERT INTO hitl_slack_chain (id, base_seq, base_hash, head_seq, head_hash)
        SELECT 1, coalesce(max(seq), 0), '', coalesce(max(seq), 0), '' FROM hitl_slack_audit
    """)
    _content_table("hitl_slack_texts")
    _content_table("hitl_slack_aliases")
    op.create_table(
        "hitl_slack_archive",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("ended_at", sa.Double(), nullable=False, index=True),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("data", sa.Text(), nullable=False),
    )
    _note_aliases(connection)


def _content_table(name: str) -> None:
    op.create_table(
        name,
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("used_at", sa.Double(), nullable=False, index=True),
        sa.Column("data", sa.Text(), nullable=False),
    )


def _note_aliases(connection: sa.Connection) -> None:
    together = sa.text("SELECT max(at), slack_user, email, airflow_user FROM hitl_slack_audit GROUP BY 2, 3, 4")
    add = sa.text("INSERT INTO hitl_slack_aliases (digest, used_at, data) VALUES (:digest, :at, :data)")
    for number, (at, *names) in enumerate(connection.execute(together).all()):
        connection.execute(add, {"digest": f"earlier {number}", "at": at, "data": json.dumps([*filter(None, names)])})
