"""Workers, and how they and CI jobs talk to the service."""
