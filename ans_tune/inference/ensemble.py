"""One or more trained networks as a single module, from raw inputs to a prediction."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.catalog.settings import completed
from ans_tune.inference.description import Description
from ans_tune.inference.error_model import ErrorModel
from ans_tune.jobs import Params
from ans_tune.methods.base import Blueprint
from ans_tune.methods.plugins import find_method
from ans_tune.models.user import Builder
from ans_tune.scoring import classification
from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities, join, mix
from ans_tune.training.feed import prediction_noise
from ans_tune.training.learner import rows_per_pass

Weights = Mapping[str, Tensor]


class _Member(nn.Module):
    """A network with the masks that it predicts under. They are saved, so no random stream need stay the same."""

    structure: Tensor

    def __init__(self, blueprint: Blueprint, settings: Params, weights: Weights, dtype: torch.dtype) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            self.network = network = find_method(str(settings["method"]))(blueprint).to(dtype).eval()
        # A layer that is used twice is saved under its first name alone.
        own = {name for name, _ in (*network.named_parameters(), *network.named_buffers())}
        self.saved = [name for name in network.state_dict() if name in own]
        if unplaced := weights.keys() - {*self.saved, "structure"}:
            raise KeyError(min(unplaced))
        network.load_state_dict({name: weights[name] for name in self.saved}, strict=False)
        network.requires_grad_(False)
        if (structure := weights.get("structure")) is None:
            noise = prediction_noise(int(settings["seed"]), network.prediction_noise_size()).to(dtype)
            structure = network.trim_structures(network.draw_structure(noise)[None])[0]
        self.register_buffer("structure", structure)

    def weights(self) -> dict[str, Tensor]:
        state = self.network.state_dict()
        return {name: state[name] for name in self.saved} | {"structure": self.structure}


class Ensemble(nn.Module):
    """Takes pixels, array values or a table's encoded features, as the training data had them.

    It returns calibrated rows × classes probabilities or, for regression, rows × 2: mean and standard deviation.
    """

    mean: Tensor
    scale: Tensor
    output_shift: Tensor
    output_scale: Tensor

    def __init__(
        self, description: Description, weights: list[Weights], builder: str | Builder | None = None
    ) -> None:
        super().__init__()
        self.description, interface = description, description.interface
        dtype, shape = getattr(torch, description.precision), tuple(interface.shape)
        self.members = nn.ModuleList()
        for member, own in zip(description.members, weights, strict=True):
            settings = completed(member.settings)
            blueprint = Blueprint(
                builder or description.model, shape, len(interface.classes) or 1, 1, settings
            )
            self.members.append(_Member(blueprint, settings, own, dtype))
        for name, values in (("mean", np.array(interface.mean)), ("scale", 1 / np.array(interface.std))):
            self.register_buffer(name, torch.tensor(values, dtype=dtype).view(-1, *[1] * (len(shape) - 1)))
        # As scalars, ONNX would round these to 32 bits, and leave out a shift under 1e-8.
        for name, pair in (("shift", [interface.target_mean, 0]), ("scale", [interface.target_std] * 2)):
            self.register_buffer(f"output_{name}", torch.tensor(pair, dtype=torch.float64), persistent=False)
        self.errors: ErrorModel | None = None
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        prediction = self._unscaled(inputs).scaled(self.description.scaling)
        if isinstance(prediction, Probabilities):
            return prediction.values
        outputs = torch.stack([prediction.mean, prediction.std], 1) * self.output_scale + self.output_shift
        return self.errors(inputs, outputs) if self.errors else outputs

    def batches(self, inputs: NDArray[Any]) -> Iterator[Tensor]:
        draws = max(member.network.prediction_draws for member in self._members())
        # torch warns of a read-only array, which is never written to here.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            batches = torch.from_numpy(inputs).split(rows_per_pass(self.description.model, draws))
        return (batch.to(self.mean.device) for batch in batches)

    def unscaled(self, inputs: NDArray[Any]) -> Prediction:
        prediction = join([self._unscaled(batch) for batch in self.batches(inputs)])
        if isinstance(prediction, Probabilities):
            return prediction
        mean, std = self.description.interface.target_mean, self.description.interface.target_std
        return Mixture(prediction.means * std + mean, prediction.scales * std, prediction.weights)

    def weights(self) -> list[dict[str, Tensor]]:
        return [member.weights() for member in self._members()]

    def _members(self) -> list[Any]:
        return list(self.members)

    def _unscaled(self, inputs: Tensor) -> Prediction:
        """A regressor's is of the standardised target."""
        interface = self.description.interface
        standardised = (inputs.to(self.mean.dtype) - self.mean) * self.scale
        parts: list[Prediction] = []
        for member in self._members():
            outputs = member.network.predict(standardised, member.structure)
            if interface.classes:
                parts.append(Probabilities(classification.probabilities(outputs)))
                continue
            means = outputs[..., 0].double()
            scales = member.network.log_noise.double().exp().expand(outputs.shape[0], 1)
            parts.append(Mixture(means, scales, torch.ones_like(scales) / outputs.shape[0]))
        return mix(parts)
