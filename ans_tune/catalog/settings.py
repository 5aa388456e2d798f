"""Every built-in name that may stand in `space`. The schema and the docs' table are made from this."""

from collections.abc import Mapping

from ans_tune.catalog.backbones import PRETRAINED
from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import BASELINES, METHOD_SETTINGS, METHODS, prefix_of, qualified
from ans_tune.catalog.setting import SWITCH, Setting
from ans_tune.jobs import Params, Value

SGD_LEARNING_RATE = 0.05
OF_THE_MODEL = "model."
"""Begins the name of a setting that is a keyword of the user's network builder."""
REPEAT = "versus.repeat"
"""Among the settings of a comparison's trial, the one that says which split it trains on."""
OFFERED = ("shape", "width", "layers")
"""The keywords that such a builder is given in any case, if it takes them."""

SETTINGS = {
    "method": Setting(
        "none",
        "Or a [plugin](plugins.md). If left out: the methods whose settings `space` names.",
        words=(*METHODS, *BASELINES, *CLASSICAL),
    ),
    "optimizer": Setting("adamw", "SGD has Nesterov momentum.", words=("adamw", "sgd")),
    "schedule": Setting(
        "cosine",
        "`step` is ×0.1 at half and at three quarters of the training. `warmup_cosine` rises for the first tenth.",
        words=("cosine", "warmup_cosine", "step", "constant"),
    ),
    "keep_epoch": Setting(
        "last",
        "`best` keeps the weights and the scores of the epoch with the least validation NLL or RMSE so far.",
        words=("last", "best"),
        per_member=True,
    ),
    "augment": Setting(
        False, "`true` is both random crops and horizontal flips.", words=(*SWITCH, "crop", "flip")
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
    "residual": Setting(
        0,
        "Above 0, in place of `layers`: so many of `depth`'s residual, normalised layers, without its masks.",
        high=256,
        label="residual layers",
        not_for_method="depth",
    ),
    "bins": Setting(
        0, "For the `mlp`: adds so many ramps for each input feature.", high=256, backbones=("mlp",)
    ),
    "bin_weight": Setting(0.3, "The height of those ramps.", per_member=True),
    "periods": Setting(
        8,
        "For `tabular`: the learned waves that embed each number. 0 embeds none.",
        high=256,
        backbones=("tabular",),
    ),
    "sigma": Setting(
        0.3,
        "For `tabular`: the spread of the waves' first frequencies. More fits finer detail.",
        label="frequency σ",
        per_member=True,
        backbones=("tabular",),
    ),
    "stem": Setting(
        "3x3",
        "For `resnet50`. `7x7` is the ImageNet stem, with its stride and pooling.",
        words=("3x3", "7x7"),
        backbones=("resnet50",),
    ),
    "batch_norm": Setting(False, "For `vgg16`.", words=SWITCH, backbones=("vgg16",)),
    "lr": Setting(
        3e-3,
        f"The default is {SGD_LEARNING_RATE} if `sgd` is the only optimiser.",
        above_low=True,
        label="learning rate",
        per_member=True,
    ),
    "backbone_lr": Setting(
        5e-5,
        "For a [pretrained model](encoders.md): the rate of its own weights. `lr` is that of the new layers.",
        label="backbone's learning rate",
        per_member=True,
        backbones=(PRETRAINED,),
    ),
    "weight_decay": Setting(1e-4, "Decoupled under `adamw`.", per_member=True),
    "momentum": Setting(0.9, "Drawn only for `sgd`.", high=0.9999, per_member=True, optimizer="sgd"),
    "beta2": Setting(0.999, "Drawn only for `adamw`.", high=0.999999, label="β₂", optimizer="adamw"),
    "anchor": Setting(0.0, "In continual learning, how firmly weights are held.", per_member=True),
    "label_smoothing": Setting(
        0.0, "The share of each label that is spread over all classes.", high=0.99, per_member=True
    ),
    "mixup": Setting(
        0.0,
        "α of the Beta(α, α) share by which rows are blended.",
        high=100,
        label="mixup α",
        per_member=True,
    ),
    "focal": Setting(0.0, "γ of the focal loss.", high=100, label="focal γ", per_member=True),
    **{name: one for method, own in METHOD_SETTINGS.items() for name, one in qualified(method, own).items()},
    **{f"{method}.{name}": one for method, own in CLASSICAL.items() for name, one in own.settings.items()},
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
        return name.startswith((f"{prefix_of(method)}.", OF_THE_MODEL))
    if method in CLASSICAL:
        return name in ("method", "seed")
    setting = SETTINGS[name]
    return setting.not_for_method != method and setting.optimizer in (None, optimizer)


def completed(given: Params) -> Params:
    """With the default of every other setting that such a trial uses."""
    conditions = given["method"], given.get("optimizer", "")
    return {name: one.default for name, one in SETTINGS.items() if applies(name, *conditions)} | given


def shapes_network(name: str) -> bool:
    """Whether trials must agree on this setting to be stacked."""
    return name not in SETTINGS or not SETTINGS[name].per_member


def shape_of(settings: Params) -> tuple[tuple[str, Value], ...]:
    """Equal for trials that can share batched operations.

    A baseline at 0 is left out of the step altogether, so such trials do not stack with those that use it.
    """
    own = f"{prefix_of(settings.get('method'))}."
    shared = [
        (name, value)
        for name, value in settings.items()
        if shapes_network(name) and not (name.startswith(own) and isinstance(value, float))
    ]
    return tuple(sorted([*shared, *((name, True) for name in BASELINES if settings.get(name))]))


def builder_keywords(settings: Mapping[str, Value]) -> Params:
    return {
        name.removeprefix(OF_THE_MODEL): one
        for name, one in settings.items()
        if name.startswith(OF_THE_MODEL)
    }


def unregularised(settings: Params) -> Params:
    """The same network and optimiser, with no method and no baseline."""
    kept = {name: one for name, one in settings.items() if "." not in name or name.startswith(OF_THE_MODEL)}
    return kept | {"method": "none"} | dict.fromkeys(BASELINES, 0.0)


def is_unregularised(settings: Params) -> bool:
    return settings.get("method") == "none" and not any(map(settings.get, BASELINES))
