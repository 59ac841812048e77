import os
import sqlite3

import duckdb
import pytest


@pytest.fixture
def postgres(unavailable):
    if not (address := os.environ.get("FAIRCUT_TEST_POSTGRES")):
        unavailable("no PostgreSQL server; set FAIRCUT_TEST_POSTGRES to a connection string")
    import psycopg

    with psycopg.connect(address) as connection:
        yield connection


@pytest.fixture
def connection(dialect, request):
    if dialect == "postgresql":
        return request.getfixturevalue("postgres")
    return duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
