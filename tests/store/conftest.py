from tests.support.databases import database_url, open_store, postgres, postgres_url, sqlite_url, store  # noqa: F401
