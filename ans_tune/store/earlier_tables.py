"""Reads a store of earlier tables as if it had today's, which differ only by added tables and columns."""

from sqlalchemy import Connection, cast, column, false, inspect, null, select
from sqlalchemy import table as named_table

from ans_tune.store.tables import metadata


def with_clause(connection: Connection) -> str:
    """To put before a SELECT. Each table that lacks something is hidden by a query that has it, empty."""
    inspector, parts = inspect(connection), []
    names = inspector.get_table_names()
    for name, table in metadata.tables.items():
        present = {one["name"] for one in inspector.get_columns(name)} if name in names else set()
        if present >= set(table.c.keys()):
            continue
        query = select(
            *(column(c.name) if c.name in present else cast(null(), c.type).label(c.name) for c in table.c)
        )
        query = query.select_from(named_table(name)) if present else query.where(false())
        parts.append(f"{name} AS ({query.compile(connection)})")
    return f"WITH {', '.join(parts)} " if parts else ""
