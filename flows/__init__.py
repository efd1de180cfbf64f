"""Prefect flows and deployments: the order of the stages."""
