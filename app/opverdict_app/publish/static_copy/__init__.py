"""A static copy of the dashboard: its real pages, with their links rewritten."""
