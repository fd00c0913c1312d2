"""The schema. A record is one JSON document; its other columns are copies that queries need.

Every name has the prefix, so that the bot can share a database with other tables.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData()

_Serial = BigInteger().with_variant(Integer(), "sqlite")

requests = Table(
    "hitl_slack_requests",
    metadata,
    Column("key", Text, primary_key=True),
    Column("thread", Text, nullable=False, index=True),
    Column("map_index", Integer, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("created_at", Text, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("deadline", Double),
    Column("wake_at", Double, index=True),
    Column("ended_at", Double, index=True),
    Column("shape", Text),
    Column("voters", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("data", Text, nullable=False),
    Column("card", Text),
)

messages = Table(
    "hitl_slack_messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("thread", Text, nullable=False, index=True),
    Column("target", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("stale", Boolean, nullable=False, index=True),
    Column("urgency", Integer, nullable=False),
    Column("channel_id", Text),
    Column("ts", Text),
    Column("offer", Text),
    Column("digest", Text),
    Column("posting_since", Double),
    Column("data", Text, nullable=False),
    UniqueConstraint("channel_id", "ts", name="hitl_slack_one_owner_per_message"),
)

clicks = Table(
    "hitl_slack_clicks",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("key", Text, nullable=False, index=True),
    Column("slack_user", Text, nullable=False),
    Column("batch", Text),
    Column("data", Text, nullable=False),
    Column("withdraws", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

batches = Table(
    "hitl_slack_batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("confirmed", Boolean, nullable=False),
    Column("data", Text, nullable=False),
)

audit = Table(
    "hitl_slack_audit",
    metadata,
    Column("seq", _Serial, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("dag_id", Text),
    Column("slack_user", Text),
    Column("email", Text),
    Column("airflow_user", Text),
    Column("result", Text, nullable=False),
    Column("batch", Text, index=True),
    Column("data", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("ix_hitl_slack_audit_slack_user", "slack_user", "seq"),
)

# One row. The chain runs from the record after its base, which pruning moves, to its head.
chain = Table(
    "hitl_slack_chain",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("base_seq", BigInteger, nullable=False),
    Column("base_hash", Text, nullable=False),
    Column("head_seq", BigInteger, nullable=False),
    Column("head_hash", Text, nullable=False),
)


def _content_table(name: str) -> Table:
    """Holds each document once, for as long as the newest record that needs it."""
    return Table(
        name,
        metadata,
        Column("digest", Text, primary_key=True),
        Column("used_at", Double, nullable=False, index=True),
        Column("data", Text, nullable=False),
    )


texts = _content_table("hitl_slack_texts")
aliases = _content_table("hitl_slack_aliases")

archive = Table(
    "hitl_slack_archive",
    metadata,
    Column("key", Text, primary_key=True),
    Column("ended_at", Double, nullable=False, index=True),
    Column("channel", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("data", Text, nullable=False),
)

lease = Table(
    "hitl_slack_lease",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("holder", Text),
    Column("beat", BigInteger, nullable=False),
)

facts = Table(
    "hitl_slack_facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
