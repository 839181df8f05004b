from support.model_fixtures import configure, serve  # noqa: F401
