"""Run by Alembic, on the connection and under the lock that `opverdict_app.base.schema` holds."""

from alembic import context

from opverdict_app.base.database import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
