"""Heatmaps, the HTML report and the bridge to Optuna Dashboard."""
