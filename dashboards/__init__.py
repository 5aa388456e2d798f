"""Report templates, styles and the plot theme. Installed as `ans_tune.dashboards`."""
