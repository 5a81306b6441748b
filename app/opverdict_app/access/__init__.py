"""Who may do what: tokens, browser sessions, and limits on requests."""
