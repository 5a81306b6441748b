"""Settings, the configuration, the database connection and the `Service` that holds them."""
