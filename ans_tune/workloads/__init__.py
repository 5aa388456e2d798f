"""Preparing each kind of trial, and checking it before anything is stored or started."""
