"""Search regularisers for your own network. In a study file, this is `model: own_network:build`."""

from torch import nn

import ans_tune


def build(shape: tuple[int, ...], width: int) -> nn.Module:
    """The network up to its features. ans-tune adds the regulariser and the head."""
    convolution = nn.Sequential(nn.Conv2d(shape[0], 8, 3, padding=1), nn.GELU(), nn.MaxPool2d(2))
    return nn.Sequential(convolution, nn.Flatten(), nn.LazyLinear(width), nn.GELU())


if __name__ == "__main__":
    study = {"name": "own", "data": "digits", "model": "own_network:build", "trials": 4, "epochs": 6}
    space = {"method": ["none", "dropout", "ans", "depth"], "lr": 0.01, "width": 32}
    print(ans_tune.run(study | {"space": space}).best)
