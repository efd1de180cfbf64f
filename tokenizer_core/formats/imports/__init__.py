"""Other tools' files. Each is first put as a tokenizer.json, so that one importer judges all."""
