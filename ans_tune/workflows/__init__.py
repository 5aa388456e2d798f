"""One file for each verb, and what they share. They join a study's coordinator, store and cluster."""
