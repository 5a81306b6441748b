"""A static copy of the dashboard: its real pages, rendered in this process, with links rewritten."""
