"""Tells people: `announce` fills the outbox, and `courier` empties it."""
