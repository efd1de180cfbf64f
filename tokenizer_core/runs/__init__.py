"""An output folder: its store, its manifests and its runs."""
