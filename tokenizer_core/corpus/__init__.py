"""Reading documents, counting words and word vocabularies."""
