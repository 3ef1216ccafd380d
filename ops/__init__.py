"""What is started and operated. Thin: parse, call, render."""
