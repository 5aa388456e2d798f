"""Every built-in name that may stand in `space`. The schema and the docs' table are made from this."""

from ans_tune.catalog.backbones import BACKBONES
from ans_tune.catalog.methods import METHODS
from ans_tune.catalog.setting import Setting
from ans_tune.jobs import Params, Value

SGD_LEARNING_RATE = 0.05
_SWITCH = (False, True)
_CONVOLUTIONAL = tuple(name for name, backbone in BACKBONES.items() if backbone.needs_images)

SETTINGS = {
    "method": Setting("none", "If left out: the methods whose settings `space` names.", words=tuple(METHODS)),
    "optimizer": Setting("adamw", "SGD has Nesterov momentum.", words=("adamw", "sgd")),
    "schedule": Setting(
        "cosine",
        "`step` is ×0.1 at half and at three quarters of the training.",
        words=("cosine", "step", "constant"),
    ),
    "augment": Setting(
        False, "`true` is both random crops and horizontal flips.", words=(*_SWITCH, "crop", "flip")
    ),
    "batch_size": Setting(64, "Rows in a training step.", low=2, high=65536),
    "passes": Setting(
        1,
        "Passes over the training rows in an epoch, for data so small that validating would dominate.",
        low=1,
        high=1000,
    ),
    "width": Setting(
        64,
        "Units or channels of a layer (M). With `resnet50` or `vgg16`, it sizes only the `depth` head.",
        low=1,
        high=16384,
        label="width M",
    ),
    "layers": Setting(
        3,
        "Not drawn for `depth`, which infers it. No effect on `resnet50` or `vgg16`.",
        low=1,
        high=256,
        not_for_method="depth",
    ),
    "bins": Setting(
        0, "For the `mlp`: adds so many ramps for each input feature.", high=256, backbones=("mlp",)
    ),
    "bin_weight": Setting(0.3, "The height of those ramps.", per_member=True),
    "stem": Setting(
        "3x3",
        "For `resnet50`. `7x7` is the ImageNet stem, with its stride and pooling.",
        words=("3x3", "7x7"),
        backbones=("resnet50",),
    ),
    "batch_norm": Setting(False, "For `vgg16`.", words=_SWITCH, backbones=("vgg16",)),
    "lr": Setting(
        3e-3,
        f"The default is {SGD_LEARNING_RATE} if `sgd` is the only optimiser.",
        above_low=True,
        label="learning rate",
        per_member=True,
    ),
    "weight_decay": Setting(1e-4, "Decoupled under `adamw`.", per_member=True),
    "momentum": Setting(0.9, "Drawn only for `sgd`.", high=0.9999, per_member=True, optimizer="sgd"),
    "anchor": Setting(0.0, "In continual learning, how firmly weights are held.", per_member=True),
    "dropout.rate": Setting(0.2, "The share of units dropped.", high=0.99, per_member=True),
    "dropout.prediction_draws": Setting(
        0, "Above 0, MC dropout: so many masks are averaged in a prediction.", high=1000
    ),
    "ans.alpha": Setting(1.0, "The penalty's strength. 0 keeps the gates.", label="ANS α", per_member=True),
    "ans.beta": Setting(
        1.0, "The exponent on the minibatch accuracy.", above_low=True, label="ANS β", per_member=True
    ),
    "ans.channels": Setting(
        False, "Gates on convolution channels too.", words=_SWITCH, backbones=_CONVOLUTIONAL
    ),
    "depth.truncation": Setting(10, "The most layers (K).", low=1, high=256, label="truncation K"),
    "depth.draws": Setting(2, "Masks in a training step.", low=1, high=100),
    "depth.prediction_draws": Setting(16, "Masks averaged in a prediction.", low=1, high=1000),
    "depth.alpha": Setting(
        2.0,
        "α of the sticks' Beta prior.",
        low=0.01,
        high=10000,
        above_low=True,
        label="depth α",
        per_member=True,
    ),
    "depth.beta": Setting(
        1.0, "β of that prior.", low=0.01, high=10000, above_low=True, label="depth β", per_member=True
    ),
    "depth.head_start": Setting(
        0.0,
        "Added to the α at which the posterior starts, so that a short run begins deep.",
        high=10000,
        per_member=True,
    ),
    "depth.temperature": Setting(0.5, "Of the Concrete masks.", above_low=True, per_member=True),
    "depth.structure_lr": Setting(
        0.03, "The learning rate of the sticks.", label="structure learning rate", per_member=True
    ),
    "seed": Setting(
        0,
        "The study's, unless given. Several values are repeats, and need `search: grid`.",
        high=2**32 - 1,
        per_member=True,
    ),
}


def applies(name: str, method: Value, optimizer: Value) -> bool:
    """Whether a trial of this method and optimiser uses the setting. Only then is it drawn."""
    if "." in name:
        return name.startswith(f"{method}.")
    setting = SETTINGS[name]
    return setting.not_for_method != method and setting.optimizer in (None, optimizer)


def completed(stored: Params) -> Params:
    """A trial's stored settings, with those that have been added since."""
    conditions = stored["method"], stored.get("optimizer", "")
    return {name: one.unstated for name, one in SETTINGS.items() if applies(name, *conditions)} | stored


def shapes_network(name: str) -> bool:
    """Whether trials must agree on this setting to be stacked."""
    return name not in SETTINGS or not SETTINGS[name].per_member


def shape_of(settings: Params) -> tuple[tuple[str, Value], ...]:
    """Equal for trials that can share batched operations."""
    return tuple(sorted(item for item in settings.items() if shapes_network(item[0])))
