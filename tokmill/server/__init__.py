"""tokmill's own Prefect server."""
