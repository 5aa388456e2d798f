"""Preset studies. Installed as `ans_tune.search_spaces`."""
