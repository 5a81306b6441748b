"""The FastAPI app: its middleware, each subject's routes, and the background jobs."""
