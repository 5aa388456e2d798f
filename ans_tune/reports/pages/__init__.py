"""What a reader opens: the report, a heatmap's files and Optuna Dashboard."""
