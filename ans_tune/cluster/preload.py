"""Imports all that a worker needs, and then hides it from the garbage collector.

Those half a million objects are never garbage. Scanning them slows both the import and the training.
"""

import gc
import importlib

gc.disable()
try:
    importlib.import_module("ans_tune.cluster.trainable")
    importlib.import_module("ans_tune.training.background")
    # Each worker would import IPython, only to clear a shell that it does not have.
    vars(importlib.import_module("ray.tune.trainable.trainable"))["disable_ipython"] = lambda: None
    gc.freeze()
finally:
    gc.enable()
