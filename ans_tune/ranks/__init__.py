"""Calls a function in several processes at once, with `torch.distributed` ready."""
