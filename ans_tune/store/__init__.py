"""What is stored: Optuna's tables, ours beside them, checkpoints and the lease."""
