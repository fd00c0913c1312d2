"""Cards that move with their route, and withdrawals that go first."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_HIDDEN_BY_RULE = "This request is set to be read and answered in Airflow only."


def upgrade() -> None:
    op.add_column("hitl_slack_requests", sa.Column("card", sa.Text()))
    op.execute("UPDATE hitl_slack_requests SET card = key WHERE map_index < 20")
    op.execute("UPDATE hitl_slack_requests SET status = 'no_buttons' WHERE status = 'link_only'")
    op.add_column("hitl_slack_clicks", sa.Column("withdraws", sa.Boolean(), nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    for seq, data in connection.execute(sa.text("SELECT seq, data FROM hitl_slack_clicks")).all():
        if json.loads(data)["intent"] == "withdraw":
            connection.execute(sa.text("UPDATE hitl_slack_clicks SET withdraws = TRUE WHERE seq = :seq"), {"seq": seq})
    _record_where_cards_are(connection)


def _record_where_cards_are(connection: sa.Connection) -> None:
    """Schema 0001 gave a request its new route's channel though its card stayed put, and forgot what a card hid."""
    affected = sa.text("""
        SELECT r.key, r.data, m.target FROM hitl_slack_requests r JOIN hitl_slack_messages m ON m.id = r.thread
        WHERE r.key > :after ORDER BY r.key LIMIT 200
    """)
    save = sa.text("UPDATE hitl_slack_requests SET data = :data, terms = :terms WHERE key = :key")
    after = ""
    while rows := connection.execute(affected, {"after": after}).all():
        for key, data, target in rows:
            request = json.loads(data)
            # An obstacle's reason took the place of the rule's, so a card with one may have been hiding its body too.
            is_hidden = request["link_only"] == _HIDDEN_BY_RULE or bool(request["terms"]["obstacle"])
            if is_hidden or request["target"] != target:
                terms = request["terms"] | {"hidden_by": "rule" if is_hidden else None}
                data = json.dumps(request | {"target": target, "terms": terms})
                connection.execute(save, {"key": key, "data": data, "terms": json.dumps(terms)})
        after = rows[-1].key
