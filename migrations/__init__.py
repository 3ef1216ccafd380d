"""Alembic's environment and revisions. A revision never rewrites an event's bytes."""
