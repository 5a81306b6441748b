"""The schema. A change here needs the same change in `migrations/`; a test compares the two."""

from opverdict_app.store.tables import access, alerts, checks, fleet, regressions, results, timings
from opverdict_app.store.tables.base import MAX_ID, metadata

__all__ = ["MAX_ID", "access", "alerts", "checks", "fleet", "metadata", "regressions", "results", "timings"]
