"""One thin cached Prefect task per stage, and the local server."""
