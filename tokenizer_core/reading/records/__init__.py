"""One reader for each file format. Each gives `batch.Records`, and knows nothing of chunks."""
