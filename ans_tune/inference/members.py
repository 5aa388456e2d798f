"""The members of a mixture. Each is a `Predictor`: encoded rows in, a prediction out, and tensors to store."""

import copy
from collections.abc import Mapping
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from ans_tune.encoders.weight_names import as_built, as_saved
from ans_tune.jobs import Params
from ans_tune.methods.base import Blueprint
from ans_tune.methods.plugins import find_method
from ans_tune.models.classical import ClassicalModel
from ans_tune.scoring import classification
from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities
from ans_tune.training.feed import prediction_noise
from ans_tune.training.learner import rows_per_pass

Weights = Mapping[str, Tensor]

_ROWS_FOR_TREES = 2**16


class Predictor(Protocol):
    @property
    def rows_per_batch(self) -> int:
        """How many rows it is quickest on."""

    def predict(self, inputs: Tensor, standardised: Tensor) -> Prediction:
        """A regressor's is of the standardised target."""

    def weights(self) -> dict[str, Tensor]: ...


class NetworkMember(nn.Module):
    """A network with the masks that it predicts under. They are saved, so no random stream need stay the same."""

    structure: Tensor

    def __init__(
        self, blueprint: Blueprint, settings: Params, weights: Weights, dtype: torch.dtype, model: str
    ) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            self.network = network = find_method(str(settings["method"]))(blueprint).to(dtype).eval()
        self._dtype, weights = dtype, as_built(network, weights)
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
        self.rows_per_batch = rows_per_pass(model, network.prediction_draws)

    def predict(self, inputs: Tensor, standardised: Tensor) -> Prediction:
        standardised = standardised.to(self._dtype)
        if torch.compiler.is_compiling() or len(inputs) <= self.rows_per_batch:
            outputs = self.network.predict(standardised, self.structure)
        else:
            batches = standardised.split(self.rows_per_batch)
            outputs = torch.cat([self.network.predict(batch, self.structure) for batch in batches], 1)
        if outputs.shape[-1] > 1:
            return Probabilities(classification.probabilities(outputs))
        return _gaussians(outputs[..., 0].double(), self.network.log_noise)

    def weights(self) -> dict[str, Tensor]:
        state = self.network.state_dict()
        return as_saved(self.network, {name: state[name] for name in self.saved}) | {
            "structure": self.structure
        }

    def in_float32(self) -> Self:
        if self._dtype == torch.float32:
            return self
        member = copy.deepcopy(self).float()
        member._dtype = torch.float32
        return member


class ClassicalMember(ClassicalModel):
    rows_per_batch = _ROWS_FOR_TREES

    def predict(self, inputs: Tensor, standardised: Tensor) -> Prediction:
        outputs = self(inputs)
        return Probabilities(outputs) if outputs.shape[1] > 1 else _gaussians(outputs.T, self.log_noise)


def _gaussians(means: Tensor, log_noise: Tensor) -> Mixture:
    scales = log_noise.double().exp().expand(means.shape[0], 1)
    return Mixture(means, scales, torch.ones_like(scales) / means.shape[0])
