"""What runs on a test host, and the library for custom cases and adapters."""
