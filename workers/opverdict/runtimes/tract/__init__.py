"""Sonos's tract."""
