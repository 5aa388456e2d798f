"""The fast ways to train, and their proof against the plain one."""
