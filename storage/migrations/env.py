"""Alembic's entry point. `ans_tune.store.schema` runs it inside a transaction of its own."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table=context.config.attributes["version_table"],
)
context.run_migrations()
