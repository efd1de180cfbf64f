"""What every layer needs of the file system: text, whole writes, locks and hashes."""
