"""The service: store, dashboard and command line."""
