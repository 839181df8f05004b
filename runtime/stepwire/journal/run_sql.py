"""SQL expressions for the JSON in a row of `runs`. A query uses an index only if it spells its expression the same."""

IS_READABLE = "json_valid(CAST(about AS TEXT))"
"""False for a damaged run, on which `field` and `label` would make the whole query fail."""


def field(path: str, column: str = "about") -> str:
    return f"json_extract(CAST({column} AS TEXT), '$.{path}')"


def label(name: str) -> str:
    return field(f"labels.{name}")


def field_if_readable(path: str, column: str = "about") -> str:
    """Null for a damaged run."""
    return f"CASE WHEN json_valid(CAST({column} AS TEXT)) THEN {field(path, column)} END"


PARENT = field_if_readable("parent")
"""The run that one is a rerun of."""
GROUP = f"CASE WHEN {IS_READABLE} THEN coalesce({label('evaluation')}, {label('batch')}) END"
"""The evaluation or batch that a run was made for."""
