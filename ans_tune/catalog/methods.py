"""The regularisers: their names, and the settings of the built-in ones. `ans_tune.methods` implements them."""

from collections.abc import Mapping
from dataclasses import replace

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.setting import SWITCH, Setting

METHODS = {"none": "No regulariser", "dropout": "Dropout", "ans": "ANS", "depth": "Depth process"}
BASELINES = {"label_smoothing": "Label smoothing", "mixup": "Mixup", "focal": "Focal loss"}
"""Settings that combine with any method. One that `method` lists is instead a method: `none` with that setting."""

_CONVOLUTIONAL = tuple(name for name, backbone in BACKBONES.items() if backbone.needs_images)

METHOD_SETTINGS = {
    "dropout": {
        "rate": Setting(0.2, "The share of units dropped.", high=0.99),
        "prediction_draws": Setting(
            0, "Above 0, MC dropout: so many masks are averaged in a prediction.", high=1000
        ),
    },
    "ans": {
        "alpha": Setting(1.0, "The penalty's strength. 0 keeps the gates.", label="ANS α"),
        "beta": Setting(1.0, "The exponent on the minibatch accuracy.", above_low=True, label="ANS β"),
        "channels": Setting(
            False, "Gates on convolution channels too.", words=SWITCH, backbones=_CONVOLUTIONAL
        ),
    },
    "depth": {
        "truncation": Setting(10, "The most layers (K).", low=1, high=256, label="truncation K"),
        "draws": Setting(2, "Masks in a training step.", low=1, high=100),
        "prediction_draws": Setting(16, "Masks averaged in a prediction.", low=1, high=1000),
        "alpha": Setting(
            2.0, "α of the sticks' Beta prior.", low=0.01, high=10000, above_low=True, label="depth α"
        ),
        "beta": Setting(1.0, "β of that prior.", low=0.01, high=10000, above_low=True, label="depth β"),
        "head_start": Setting(
            0.0,
            "Added to the α at which the posterior starts, so that a short run begins deep. For `cnn` it is 100.",
            high=10000,
        ),
        "temperature": Setting(0.5, "Of the Concrete masks.", above_low=True),
        "structure_lr": Setting(0.03, "The learning rate of the sticks.", label="structure learning rate"),
    },
}
"""By method, as its class declares them. They stand here so that a study can be read without torch."""


def is_plugin(method: object) -> bool:
    return method not in (*METHODS, *BASELINES, *CLASSICAL)


def method_label(method: object) -> str:
    """A plugin goes by the name of its class, or of its entry point."""
    name = str(method)
    if name in CLASSICAL:
        return CLASSICAL[name].label
    return METHODS.get(name) or BASELINES.get(name) or name.rpartition(":")[2].rpartition(".")[2]


def prefix_of(method: object) -> str:
    """What stands before the dot in the names of a method's settings: `jitter` for `my_module:Jitter`."""
    return method_label(method).lower() if ":" in str(method) else str(method)


def qualified(method: str, own: Mapping[str, Setting]) -> dict[str, Setting]:
    """A method's settings as `space` names them. Its floats reach it as tensors, and so may differ in a stack."""
    return {f"{prefix_of(method)}.{name}": replace(one, per_member=one.is_real) for name, one in own.items()}
