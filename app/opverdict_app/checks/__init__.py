"""Checks as CI jobs ask for them: triggers, builds, uploads and submitted runs. `gate` judges them."""
