"""The schema. A change here needs the same change in `migrations/`; a test compares the two."""

from opverdict_app.store.tables import access, checks, fleet, regressions, results
from opverdict_app.store.tables.base import MAX_ID, metadata

__all__ = ["MAX_ID", "access", "checks", "fleet", "metadata", "regressions", "results"]
