"""Results for others to see: badges, trends and the static copy."""
