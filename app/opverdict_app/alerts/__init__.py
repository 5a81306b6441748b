"""Telling people: what is news, the outbox, and its destinations."""
