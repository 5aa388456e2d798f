"""The `versus` section of a study file, which makes the study a comparison of methods."""
