"""The study file: its schema, its search space and the presets."""
