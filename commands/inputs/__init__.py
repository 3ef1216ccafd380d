"""The files that users write, read strictly and with their line numbers."""
