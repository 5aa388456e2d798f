"""Training given settings on fresh seeds, beside a study's own trials."""
