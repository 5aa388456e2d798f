"""Releases up to 0.1.0 always took the temperature, where cross-validation may now find none better."""

import json
from pathlib import Path

import pytest

import ans_tune


def exported_with_released_scaling(name, folder):
    """A new export of the study, which is given the temperature of the release's if it has none."""
    scaling = json.loads(Path(f"{name}-model/model.json").read_text())["scaling"]
    path = ans_tune.export(name, folder).folder / "model.json"
    description = json.loads(path.read_text())
    assert description["scaling"] in (1, pytest.approx(scaling, rel=0.01))
    path.write_text(json.dumps(description | {"scaling": scaling}))
    return path.parent
