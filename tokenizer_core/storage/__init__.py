"""Content keys, atomic writes and manifests."""
