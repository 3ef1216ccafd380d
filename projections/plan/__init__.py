"""An experiment's prospects before it runs: `obstacles` for what is certain, `forecast` for the rest."""
