"""A regulariser of your own, searched beside ANS. In a study file, this is `method: [ans, jitter:Jitter]`."""

from torch import Tensor

import ans_tune


class Jitter(ans_tune.Method):
    """Scales every unit by a random factor near 1, and charges for large activations."""

    settings = {  # noqa: RUF012
        "spread": ans_tune.Setting(0.3, "Factors lie within 1 ± this.", high=2),
        "charge": ans_tune.Setting(0.0, "The weight of the last stage's mean squared activation."),
    }

    def noise_size(self, rows: int) -> int:
        return rows * sum(self.widths)

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        factors = 1 + self.spread * (2 * noise.view(len(inputs), -1) - 1)
        features = inputs
        for stage, factor in zip(self.stages, factors.split(self.widths, 1), strict=True):
            features = stage(features) * factor
        return self.head(features)[None], self.charge * features.square().mean()


if __name__ == "__main__":
    space = {
        "method": ["ans", "jitter:Jitter"],
        "lr": 0.01,
        "ans.alpha": [0.5, 2],
        "jitter.spread": [0.2, 1.0],
    }
    ans_tune.run({"name": "jitter", "data": "digits", "search": "grid", "epochs": 6, "space": space})
    print(ans_tune.frame("jitter")[["method", "ans.alpha", "jitter.spread", "accuracy", "ece"]])
