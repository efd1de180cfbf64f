"""Offline pages about a run and a comparison. Only measuring may need more than jinja2."""
