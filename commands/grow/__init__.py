"""`lab grow`: an optimizer proposes bundles, and an ordinary experiment judges the best."""
