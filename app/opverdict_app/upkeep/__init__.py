"""Keeping the service going: retention, health and metrics."""
