"""Word counts, the vocab table, and which documents are selected for what."""
