"""Pretrained encoders: found and described without torch, run with it, and their features cached."""
