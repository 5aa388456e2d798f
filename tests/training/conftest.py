import os
from unittest.mock import patch

import pytest
import torch
from training.packs import patterns


@pytest.fixture(scope="session")
def data():
    return patterns()


@pytest.fixture(scope="module")
def gpu():
    """The real GPU if there is one, and otherwise a simulated one until the module's tests end.

    Yields the simulator's state, or None.
    """
    if torch.cuda.is_available():
        yield None
    else:
        # It leans on torch's private parts, which must not be able to break the tests of real hardware.
        from rig.simulated_gpu import simulated_gpu

        with simulated_gpu() as simulator:
            yield simulator


@pytest.fixture
def simulator(gpu):
    return gpu or pytest.skip("a real GPU would be spoiled by this, or not notice it")


@pytest.fixture(autouse=True)
def switches_put_back():
    """Training in float64 on a GPU sets these for the whole process."""
    with patch.dict(os.environ):
        yield
    if torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(False)
