"""Lists that include or skip cases, or change their tolerance."""
