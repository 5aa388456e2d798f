"""One or more trained models as a single module, from raw inputs to a prediction."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ans_tune.catalog.encoders import is_pretrained
from ans_tune.catalog.families import is_network
from ans_tune.catalog.settings import completed
from ans_tune.encoders.backbone import PretrainedBuilder
from ans_tune.encoders.encoder import Encoder
from ans_tune.inference.description import Description
from ans_tune.inference.error_model import ErrorModel
from ans_tune.inference.featuriser import Featuriser
from ans_tune.inference.members import ClassicalMember, NetworkMember, Predictor, Weights
from ans_tune.inference.unfamiliarity import Unfamiliarity
from ans_tune.methods.base import Blueprint
from ans_tune.models.table_layout import TableLayout
from ans_tune.models.user import Builder
from ans_tune.scoring.abstention import Outcomes
from ans_tune.scoring.calibrator import Calibrator
from ans_tune.scoring.predictions import Mixture, Prediction, Probabilities, join, mix
from ans_tune.tables.features import Layout

# Of the inputs of one batch, and of a member's outputs, which are in 64 bits and are copied several times.
_MOST_CELLS, _MOST_OUTPUTS = 2**24, 2**19


class Ensemble(nn.Module):
    """Takes pixels, array values or a table's encoded features, as the training data had them.

    It returns calibrated rows × classes probabilities or, for regression, rows × 2: mean and standard deviation.
    """

    mean: Tensor
    scale: Tensor
    output_shift: Tensor
    output_scale: Tensor

    def __init__(
        self,
        description: Description,
        weights: list[Weights],
        builder: str | Builder | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        """A frozen `encoder` is no part of the module: it makes its inputs. A fine-tuned one builds its networks."""
        super().__init__()
        self.encoder, is_fine_tuned = encoder, is_pretrained(description.model)
        self.featuriser = Featuriser(encoder) if encoder and not is_fine_tuned else None
        builder = PretrainedBuilder(encoder) if encoder and is_fine_tuned else builder
        self.description, interface = description, description.interface
        dtype, shape = getattr(torch, description.precision), tuple(interface.shape)
        layout = TableLayout.of(shape[0], Layout.of(interface.encoding))
        self.members = nn.ModuleList()
        for member, own in zip(description.members, weights, strict=True):
            if not is_network(member.settings):
                self.members.append(ClassicalMember(member.settings["method"], own, len(interface.classes)))
                continue
            settings = completed(member.settings)
            blueprint = Blueprint(
                builder or description.model, shape, len(interface.classes) or 1, 1, settings, layout
            )
            self.members.append(NetworkMember(blueprint, settings, own, dtype, description.model))
        for name, values in (("mean", np.array(interface.mean)), ("scale", 1 / np.array(interface.std))):
            self.register_buffer(name, torch.tensor(values, dtype=dtype).view(-1, *[1] * (len(shape) - 1)))
        # As scalars, ONNX would round these to 32 bits, and leave out a shift under 1e-8.
        for name, pair in (("shift", [interface.target_mean, 0]), ("scale", [interface.target_std] * 2)):
            self.register_buffer(f"output_{name}", torch.tensor(pair, dtype=torch.float64), persistent=False)
        self.calibrator = Calibrator.restored(vars(description))
        self.errors: ErrorModel | None = None
        self.outcomes: Outcomes | None = None
        self.unfamiliarity: Unfamiliarity | None = None
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        prediction = self.calibrator(self._unscaled(inputs))
        if isinstance(prediction, Probabilities):
            return prediction.values
        outputs = prediction.outputs * self.output_scale + self.output_shift
        return self.errors(inputs, outputs) if self.errors else outputs

    def describe(self, **keys: Any) -> None:
        """Sets these keys of its description."""
        self.description = self.description.model_copy(update=keys)

    def batches(self, inputs: NDArray[Any]) -> Iterator[Tensor]:
        interface = self.description.interface
        fitting = min(
            _MOST_CELLS // math.prod(interface.shape), _MOST_OUTPUTS // (len(interface.classes) or 1)
        )
        rows = min(max(member.rows_per_batch for member in self._members()), max(8, fitting))
        # torch warns of a read-only array, which is never written to here.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            batches = torch.from_numpy(inputs).split(rows)
        return (batch.to(self.mean.device) for batch in batches)

    def unscaled(self, inputs: NDArray[Any]) -> Prediction:
        prediction = join([self._unscaled(batch) for batch in self.batches(inputs)])
        if isinstance(prediction, Probabilities):
            return prediction
        mean, std = self.description.interface.target_mean, self.description.interface.target_std
        return Mixture(prediction.means * std + mean, prediction.scales * std, prediction.weights)

    def weights(self) -> list[dict[str, Tensor]]:
        return [member.weights() for member in self._members()]

    def _members(self) -> list[Predictor]:
        return list[Any](self.members)

    def _unscaled(self, inputs: Tensor) -> Prediction:
        """A regressor's is of the standardised target."""
        standardised = (inputs.to(self.mean.dtype) - self.mean) * self.scale
        parts = (member.predict(inputs, standardised) for member in self._members())
        weights = [member.weight for member in self.description.members]
        if not self.description.interface.classes:
            return mix(list(parts), weights)
        # Each is added as it comes, since many members' probabilities of many classes would fill the memory.
        shared = (part.outputs * (weight / sum(weights)) for part, weight in zip(parts, weights, strict=True))
        return Probabilities(sum(shared, next(shared)))
