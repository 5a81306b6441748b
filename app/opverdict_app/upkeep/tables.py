"""Which data folder belongs to the database."""

from sqlalchemy import Column, Double, Integer, Table, Text

from opverdict_app.base.database import metadata

# At most one row.
data_folder = Table(
    "data_folder",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("identity", Text, nullable=False),  # as a file in the folder has it
    Column("inode", Text, nullable=False),  # of that file, which tells the folder from its copies
    Column("place", Text, nullable=False),  # its path and host, for messages
    Column("served_at", Double, nullable=False),  # on the database's clock
)
