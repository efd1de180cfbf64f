"""The Python calls. They check their arguments and hand the work down."""
