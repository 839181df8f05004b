from support.databases import later, postgres_store, sqlite_store, store  # noqa: F401
