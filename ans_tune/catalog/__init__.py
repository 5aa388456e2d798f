"""What exists: tasks, metrics, settings, methods and backbones. Declarations only, with no torch."""
