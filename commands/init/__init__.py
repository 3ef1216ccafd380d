"""Starting a project: `start.init`, the presets that it knows, and their templates."""
