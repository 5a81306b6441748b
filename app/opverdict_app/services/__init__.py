"""What the command line and the web app do with the store and the runner."""
