"""Runs on many machines: a round's jobs are queued, and workers take them."""
