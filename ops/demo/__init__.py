"""`lab demo`: the whole loop, as a user would type it, on a small agent with a scripted model."""
