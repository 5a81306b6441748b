"""Backend definitions, their Python environments, and probes of the host."""
