"""`log_to`: copies a study's trials from its store to MLflow, TensorBoard and Weights & Biases."""
