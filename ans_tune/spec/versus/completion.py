"""Turns a study file that has a `versus` section into one whose methods meet on equal terms.

The file may not be valid: what is wrong is left for validation to name. A second completion changes nothing.
"""

from collections.abc import Mapping
from typing import Any

from ans_tune.catalog.families import CLASSICAL
from ans_tune.catalog.methods import BASELINES, METHODS, prefix_of
from ans_tune.catalog.settings import SETTINGS
from ans_tune.spec.study_settings import methods_in
from ans_tune.spec.versus.section import spelled
from ans_tune.spec.workloads import workload_of


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_EPOCHS, _LEAST_STEPS, _LAYERS = 20, 300, 3
_SHARED = {"lr": _log(5e-4, 1e-2), "weight_decay": _log(1e-3, 1.0)}
_BY_MODEL: dict[str, dict[str, Any]] = {"mlp": {"width": 128}, "cnn": {"width": 32}}
_BY_METHOD: dict[str, dict[str, Any]] = {
    "dropout": {"dropout.rate": {"low": 0.05, "high": 0.5}},
    "ans": {"ans.alpha": _log(0.01, 3.0), "ans.beta": _log(0.5, 2.0)},
    "depth": {"depth.alpha": _log(1.0, 16.0), "depth.prediction_draws": 8},
    "label_smoothing": {"label_smoothing": _log(0.005, 0.2)},
    "mixup": {"mixup": _log(0.02, 1.0)},
    "focal": {"focal": _log(0.25, 3.0)},
}
_ANS_MAP = {"ans.alpha": [0.01, 0.1, 1.0, 10.0], "ans.beta": [0.5, 1.0, 2.0]}


def complete_versus(document: dict[str, Any], *, states_space: bool) -> None:
    """Unless the file `states_space`, the document's has only what --set gave."""
    versus = {} if document["versus"] is True else document["versus"]
    if not isinstance(versus, Mapping) or not isinstance(space := document.get("space", {}), Mapping):
        return
    versus, space = dict(versus), dict(space)
    # Only a random search meets the same draws whatever the method, and pruning would spend unequal epochs.
    document |= {"versus": versus, "space": space, "search": "random", "pruning": False}
    for key in ("trials", "equal_budget"):
        document.pop(key, None)
    space.pop("seed", None)
    naming, is_built_in = str(versus.get("setting", "method")), workload_of(document).has_methods
    of_regularisers = is_built_in and naming == "method"
    listed = _split(versus.get("methods")) or _listed(space.get(naming), of_regularisers)
    if not isinstance(listed, list):
        return
    as_named = _known_spelling if of_regularisers else spelled
    methods = versus["methods"] = list(map(as_named, listed))
    if "against" in versus and versus["against"] is not None:
        versus["against"] = as_named(versus["against"])
    if is_built_in and not states_space:
        model = str(document.get("model", "mlp")).lower()
        space |= (
            (_SHARED if model in _BY_MODEL else {"lr": _log(1e-4, 1e-2)}) | _BY_MODEL.get(model, {}) | space
        )
        if "epochs" not in document:
            document["epochs"] = _EPOCHS
            versus.setdefault("least_steps", _LEAST_STEPS)
    if of_regularisers:
        _give_each_its_settings(space, methods)
        if "depth" in methods:
            _share_the_depth_network(space)
    if versus.get("maps", True) is True:
        versus["maps"] = _usual_maps(space, methods) if of_regularisers else {}
    elif versus["maps"] is False:
        versus["maps"] = {}


def methods_named(document: Mapping[str, Any]) -> list[str]:
    """In `space` or in `versus`."""
    compared = (
        _split(versus.get("methods")) if isinstance(versus := document.get("versus"), Mapping) else None
    )
    return [*methods_in(document.get("space")), *methods_in({"method": compared})]


def _split(methods: object) -> object:
    return [one.strip() for one in methods.split(",")] if isinstance(methods, str) else methods


def _listed(domain: object, of_regularisers: bool) -> list[Any]:
    """The methods of a study that names none to compare."""
    domain = domain.get("choices") if isinstance(domain, Mapping) else domain
    values = [] if domain is None else list(domain) if isinstance(domain, list) else [domain]
    if not of_regularisers or len(values) > 1:
        return values
    return ["none", *values] if values and values != ["none"] else list(METHODS)


def _known_spelling(method: object) -> str:
    name = spelled(method)
    return name.lower() if name.lower() in SETTINGS["method"].words else name


def _give_each_its_settings(space: dict[str, Any], methods: list[str]) -> None:
    """Those of methods that are not compared go. A method of which the study says nothing gets the usual ones."""
    gone = {prefix_of(_known_spelling(one)) for one in (*METHODS, *CLASSICAL, *methods_in(space))}
    gone -= set(map(prefix_of, methods))
    for name in [name for name in space if str(name).partition(".")[0] in gone]:
        del space[name]
    for method in methods:
        named = [name for name in space if str(name).partition(".")[0] == method]
        # The truncation is the network's, and is no search of the method's own.
        if not set(named) - {"depth.truncation"} or (method in BASELINES and not space[method]):
            space |= _BY_METHOD.get(method, {})
    space["method"] = list(dict.fromkeys(methods))


def _share_the_depth_network(space: dict[str, Any]) -> None:
    """Every other method gets the layers that the depth process masks."""
    layers = space.pop("layers", _LAYERS)
    count = space.get("depth.truncation") or space.get("residual") or layers
    space["depth.truncation"] = space["residual"] = count


def _usual_maps(space: Mapping[str, Any], methods: list[str]) -> dict[str, Any]:
    maps: dict[str, Any] = {"ans": _ANS_MAP} if "ans" in methods else {}
    if "depth" in methods:
        maps["depth"] = {name: _around(name, space) for name in ("depth.truncation", "width")}
    return maps


def _around(name: str, space: Mapping[str, Any]) -> list[int]:
    """Half, once and twice the middle of what the study allows."""
    domain, setting = space.get(name), SETTINGS[name]
    listed = [domain.get("low"), domain.get("high")] if isinstance(domain, Mapping) else domain
    values = sorted(one for one in (listed if isinstance(listed, list) else [listed]) if type(one) is int)
    middle = (
        (values[(len(values) - 1) // 2] + values[len(values) // 2]) // 2 if values else int(setting.default)
    )
    return sorted({int(min(max(one, 1), setting.high)) for one in ((middle + 1) // 2, middle, 2 * middle)})
