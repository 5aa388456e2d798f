"""Backbones, cut into stages where a regulariser may act."""
