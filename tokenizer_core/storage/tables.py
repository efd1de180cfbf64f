"""The version that the Parquet tables of words carry in their metadata."""

VERSION_KEY = "tokmill.format_version"
VERSIONED = {VERSION_KEY: "1"}
