"""The pages of `serve` and `dashboard`. Their templates, styles and scripts are in dashboards/web/."""
