"""Run by Alembic, inside the transaction that `Database.migrate` opens."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="hitl_slack_version")
context.run_migrations()
