"""An empty PostgreSQL database for one test."""

import os
import uuid
from contextlib import contextmanager

import pytest


@contextmanager
def fresh_postgres():
    server = os.environ.get("STEPWIRE_TEST_DATABASE")
    if not server:
        pytest.skip("needs PostgreSQL: source scripts/ci_services.sh, or set STEPWIRE_TEST_DATABASE")
    import psycopg
    from psycopg.conninfo import make_conninfo

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield make_conninfo(server, options=f"-c search_path={schema}", application_name=schema)
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
