from support.model_fixtures import configure, keys, serve  # noqa: F401
