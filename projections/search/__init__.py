"""A search for a better bundle: its history, its next step, its gate, and what its optimizer sees."""
