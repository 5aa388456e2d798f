"""The driver: the one process that joins a study's coordinator, store and cluster."""
