from pathlib import Path

import pytest

import ans_tune

NETWORK = """
from torch import nn

def flat(width):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, width), nn.ReLU())

def careless(**sizes):
    return flat(8)

def fives(width, layers):
    assert width % 5 == 0, "five heads"
    return [flat(width), *(nn.Linear(width, width) for _ in range(layers))]

def shallow(width, layers):
    return [flat(width), *[nn.Linear(width, width), nn.Linear(width, width), nn.Linear(width, width)][:layers]] + [
        nn.Linear(width + 1, 2)
    ] * (layers > 3)
"""


@pytest.fixture
def check(sqlite):
    Path("nets.py").write_text(NETWORK)
    return lambda model, space: ans_tune.check({"data": "digits", "model": model, "space": space})


@pytest.mark.parametrize(
    ("model", "space", "idle"),
    [
        ("nets:flat", {"layers": [1, 2], "width": [4, 8]}, ["layers"]),
        ("nets:careless", {"layers": {"low": 1, "high": 4}, "width": [4, 8]}, ["width", "layers"]),
        ("nets:careless", {"method": "depth", "width": [4, 8]}, []),
        ("nets:fives", {"layers": [1, 2], "width": [5, 10]}, []),
        ("resnet50", {"layers": [1, 2], "width": 8}, ["layers"]),
        ("vgg16", {"method": ["ans", "depth"], "width": [4, 8]}, ["width"]),
        ("mlp", {"bin_weight": [0.1, 1]}, ["bin_weight"]),
        ("mlp", {"bin_weight": [0.1, 1], "bins": [0, 4]}, []),
        ("mlp", {"ans.alpha": 0, "ans.beta": [1, 2]}, ["ans.beta"]),
    ],
)
def test_a_searched_setting_with_no_effect_is_named(check, model, space, idle):
    assert [notice.split("`")[1] for notice in check(model, space).notices] == idle


def test_a_users_network_is_tried_at_the_studys_sizes(check):
    assert check("nets:fives", {"width": 10}).notices == []
    assert (
        "width 12 and layers 3 (AssertionError: five heads)"
        in check("nets:fives", {"width": [10, 12]}).notices[0]
    )
    with pytest.raises(ans_tune.InputError, match="at width 64 and layers 4"):
        check("nets:shallow", {"layers": 4})


def test_a_networks_fingerprint_is_the_one_that_the_release_stored(check):
    released = "8d85db8513e4153f22cb1c237d03f471d6fc02bc393395427f90e1c3d30c80f8"
    assert check("nets:flat", {"width": [4, 8]}).data.network == released
