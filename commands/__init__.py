"""What users do. A command checks the history, does the work, and appends."""
