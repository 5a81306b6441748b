"""Sources of cases, and the packs they are frozen into."""
