"""A whole bot whose PostgreSQL is behind PgBouncer in transaction mode. The fake Airflow is enough here."""

import signal

from tests.end_to_end.test_process import ROUTES, approves, stage  # noqa: F401
from tests.support.databases import pgbouncer_url, pooler, postgres_url  # noqa: F401


async def test_it_posts_cards_takes_answers_and_stops_cleanly_when_the_database_freezes(stage, pooler, pgbouncer_url):  # noqa: F811
    url = pgbouncer_url.replace("postgresql", "postgresql+psycopg2", 1) + "?channel_binding=prefer&connect_timeout=10"
    bot = await stage.start_bot(stage.airflow.url, ROUTES, HITL_SLACK_DATABASE_URL=url)
    for _ in range(3):
        await approves(stage)
    assert [record["result"] for record in await stage.audit()] == ["answered"] * 3
    assert [line for line in bot.logs() if line["level"] != "info"] == []

    pooler.process.send_signal(signal.SIGSTOP)
    assert (await bot.get("/readyz")).status_code == 503
    bot.terminate()
    assert await bot.exit_code() == 0
