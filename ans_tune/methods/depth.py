"""The depth process (KC, Li and Gilany, 2021): a beta-Bernoulli prior over the units of K residual layers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ans_tune.catalog.methods import METHOD_SETTINGS
from ans_tune.jobs import Metrics
from ans_tune.methods import sticks
from ans_tune.methods.base import Blueprint, Method
from ans_tune.models.residual import residual_layers


def _concentrations(raw: Tensor) -> Tensor:
    return functional.softplus(raw) + sticks.FLOOR


def _raw(concentration: float) -> float:
    excess = concentration - sticks.FLOOR
    return excess + math.log(-math.expm1(-excess))


def _reads_are_free(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.compiler.is_compiling()


def _is_alone_on_a_core(tensor: Tensor) -> bool:
    """Not in a stack, where other members may need more layers."""
    return _reads_are_free(tensor) and torch.func.debug_unwrap(tensor) is tensor


class DepthNetwork(Method):
    """One draw is a K × M mask shared by the whole minibatch. Batch norm pools the draws."""

    settings = METHOD_SETTINGS["depth"]
    carried_over = ("prior",)
    truncation: int
    draws: int
    temperature: Tensor
    prior: Tensor

    def build_layers(self, blueprint: Blueprint) -> None:
        settings = blueprint.settings
        self.width: int = settings["width"]
        self.training_rows = blueprint.training_rows
        blocks, self.neck = residual_layers(
            blueprint.model, blueprint.shape, settings, blueprint.layout, self.truncation
        )
        self.blocks = nn.ModuleList(blocks)
        self.head = nn.Linear(self.width, blueprint.outputs)
        prior = settings["depth.alpha"], settings["depth.beta"]
        self.hold("prior", [[value] * self.truncation for value in prior])
        posterior = (prior[0] + settings.get("depth.head_start", 0), prior[1])
        start = [[_raw(value)] * self.truncation for value in posterior]
        self.raw_sticks = nn.Parameter(torch.tensor(start, dtype=torch.float64))

    def own_learning_rates(self, settings: Mapping[str, Any]) -> dict[str, float]:
        return super().own_learning_rates(settings) | {"raw_sticks": settings["depth.structure_lr"]}

    def noise_size(self, rows: int) -> int:
        return self.draws * self._noise_per_draw()

    def forward(self, inputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        concentrations = _concentrations(self.raw_sticks)
        masks = sticks.concrete_masks(*self._draw_sticks(concentrations, noise), self.temperature)
        divergence = self.divergence(concentrations)
        # Layers past the last active one are identities that learn nothing in this step. Where that cannot
        # be looked up, they run under zero masks, with the same result.
        reached = sticks.reached_layers(masks)
        if _reads_are_free(reached):
            masks = masks[: sticks.layers_to_run(reached)]
        shares: Sequence[Tensor | None] = [None] * len(masks)
        if not _is_alone_on_a_core(reached):  # Otherwise every layer that is left is reached.
            masks, shares = masks * reached[: len(masks), None, None], reached.unbind()
        return self._run(inputs, masks, shares), divergence / self.training_rows

    def divergence(self, concentrations: Tensor | None = None) -> Tensor:
        """q(z | ν) has the prior's form, so the masks add no KL term to that of the sticks."""
        own = _concentrations(self.raw_sticks) if concentrations is None else concentrations
        return sticks.beta_divergence(own, self.prior).sum()

    def prediction_noise_size(self) -> int:
        return self.prediction_draws * self._noise_per_draw()

    def draw_structure(self, noise: Tensor) -> Tensor:
        return sticks.hard_masks(*self._draw_sticks(_concentrations(self.raw_sticks), noise))

    @staticmethod
    def trim_structures(structures: Tensor) -> Tensor:
        # Under hard masks the layers past the last active one are exact identities.
        return structures[:, : sticks.layers_to_run(sticks.reached_layers(structures))]

    def predict(self, inputs: Tensor, structure: Tensor) -> Tensor:
        return self._run(inputs, structure, [None] * self.truncation)

    def examine(self, inputs: Tensor, structure: Tensor) -> Tensor:
        """What `predict` gives, but each draw leaves after its own last layer, since most are shallow."""
        if not _is_alone_on_a_core(structure):
            return self.predict(inputs, structure)
        depths, order = (
            sticks.reached_layers(structure.transpose(0, 1)[:, :, None]).sum(1).sort(descending=True)
        )
        first = self.blocks[0](inputs)
        layers, draws, width = structure.shape
        masks = structure[:, order].to(first.dtype).view(layers, draws, 1, width, *[1] * (first.dim() - 2))
        features = first * masks[0]
        for layer in range(1, layers):
            going_on = features[: int((depths > layer).sum())]
            change = self.blocks[layer](going_on.flatten(0, 1)).view(going_on.shape)
            going_on.addcmul_(change, masks[layer, : len(going_on)])
        return self.head(self.neck(features.flatten(0, 1))).view(draws, len(inputs), -1)[order.argsort()]

    def describe(self, weights: Mapping[str, Tensor], gauges: Tensor) -> list[Metrics]:
        return [
            self._depths(a, b) for a, b in _concentrations(weights["raw_sticks"].to("cpu", torch.float64))
        ]

    def end_task(self, weights: Mapping[str, Tensor]) -> None:
        weights["prior"].copy_(_concentrations(weights["raw_sticks"]))

    def _run(self, inputs: Tensor, structure: Tensor, reached: Sequence[Tensor | None]) -> Tensor:
        """Run one block for each of the layers × draws × units masks in `structure`."""
        # Nothing is masked before the first block, so all draws share its work.
        first = self.blocks[0](inputs)
        layers, draws, width = structure.shape
        masks = structure.to(first.dtype).view(layers, draws, 1, width, *[1] * (first.dim() - 2)).unbind()
        features = first * masks[0]
        for block, mask, share in zip(list(self.blocks)[1:], masks[1:], reached[1:], strict=False):
            layer, activation, norm = block.children()
            change = norm(activation(layer(features.flatten(0, 1))), share)
            features = features + change.view(features.shape) * mask
        return self.head(self.neck(features.flatten(0, 1))).view(draws, inputs.shape[0], -1)

    def _depths(self, a: Tensor, b: Tensor) -> Metrics:
        activation = sticks.expected_keep(a, b).tolist()
        return {
            "depth": sum(activation),
            "depth_likely": sum(keep >= 0.5 for keep in activation),
            "depth_nonempty": self.truncation - sum(sticks.empty_probabilities(a, b, self.width)),
            "activation": [round(keep, 6) for keep in activation],
        }

    def _noise_per_draw(self) -> int:
        return self.truncation * (2 * sticks.NOISE_PER_GAMMA + self.width)

    def _draw_sticks(self, concentrations: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """log π as layers × draws × 1, and the layers × draws × units noise that is left for the masks."""
        noise = noise.view(self.truncation, -1, 2 * sticks.NOISE_PER_GAMMA + self.width)
        for_sticks, for_masks = noise.split([2 * sticks.NOISE_PER_GAMMA, self.width], -1)
        for_sticks = torch.stack(for_sticks.chunk(2, -1))
        return sticks.log_keep_probabilities(concentrations, for_sticks)[..., None], for_masks
