from tests.support.databases import (  # noqa: F401
    database_url,
    open_store,
    pgbouncer_url,
    pooler,
    postgres,
    postgres_url,
    sqlite_url,
    store,
)
