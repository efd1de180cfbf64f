"""The settings behind CLI flags, the TOML file and Prefect's parameter form."""
