import pytest
import torch
from training.packs import patterns


@pytest.fixture(scope="session")
def data():
    torch.set_num_threads(1)
    return patterns()
