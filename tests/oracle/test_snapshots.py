"""The search goes back and forth between states of a project."""

import sqlite3
from contextlib import closing

import pytest

from mcpflow.oracle.guest.search.snapshots import Memory

pytestmark = pytest.mark.portable


@pytest.mark.parametrize("commits", [True, False])
def test_a_database_in_memory_goes_back_and_forth(commits):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = lambda _, row: {"value": row[0]}
        database.execute("CREATE TABLE rows (n)")

        def count():
            return database.execute("SELECT count(*) FROM rows").fetchone()["value"]

        empty = Memory([database], set())
        database.execute("INSERT INTO rows VALUES (1)")
        if commits:
            database.commit()
        filled = Memory([database], set())
        assert (empty.restore(), count()) == (True, 0)
        assert (filled.restore(), count()) == (True, 1)
        assert not Memory([database], set()).restore()
        assert not filled.restore()
        database.execute("DELETE FROM rows")
        assert (filled.restore(), count()) == (True, 1)
