"""The training loop, its fast paths and its metrics."""
