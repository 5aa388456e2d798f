"""A user's network as a backbone."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ans_tune.catalog.settings import OFFERED
from ans_tune.usercode import importing

Builder = Callable[..., nn.Module | list[nn.Module]]


class _Contiguous(nn.Module):
    """Images may lie channels last, where the user's `view` would fail."""

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.contiguous()


def takes(function: Callable[..., Any], keyword: str) -> bool:
    taken = inspect.signature(function).parameters
    return keyword in taken or any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())


def user_stages(
    model: str | Builder,
    shape: tuple[int, ...],
    width: int,
    layers: int,
    keywords: Mapping[str, Any] | None = None,
) -> tuple[list[nn.Module], list[int]]:
    """The stages that the user's function builds, and their widths, which a dry run finds."""

    def build(function: Callable[..., Any]) -> tuple[list[nn.Module], list[int]]:
        offered = dict(zip(OFFERED, (shape, width, layers), strict=True))
        built = function(
            **{name: one for name, one in offered.items() if takes(function, name)}, **keywords or {}
        )
        stages = list(built) if isinstance(built, list | tuple | nn.ModuleList) else [built]
        if not stages or not all(isinstance(stage, nn.Module) for stage in stages):
            raise TypeError(
                f"it returned {type(built).__name__}, and must return an nn.Module or a list of them"
            )
        stages[0] = nn.Sequential(_Contiguous(), stages[0])
        stages[-1] = nn.Sequential(stages[-1], nn.Flatten())
        return stages, _widths(stages, shape)

    return importing.call(model, build) if isinstance(model, str) else build(model)


@torch.no_grad()
def _widths(stages: list[nn.Module], shape: tuple[int, ...]) -> list[int]:
    features, widths = torch.zeros(2, *shape), []
    modes = {module: module.training for stage in stages for module in stage.modules()}
    for number, stage in enumerate(stages, 1):
        features = stage.eval()(features)
        if features.dim() != 2:
            raise TypeError(f"stage {number} emits {tuple(features.shape)}, and must emit rows × features")
        widths.append(features.shape[1])
    for module, training in modes.items():
        module.training = training
    return widths
