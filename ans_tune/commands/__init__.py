"""Runs a user's script for each trial, and reads its scores from what it prints."""
