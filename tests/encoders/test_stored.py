"""Studies and exports that release 0.1.0 made go on as they were.

The archive holds four of each, with their data, their tiny encoders and their predictions. That release passed over
the text encoder's max pooling, Dense layer and prompt, the image encoder's `do_normalize`, an AVIF file, and the
range of the 16-bit photos.
"""

import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from rig.released_scaling import exported_with_released_scaling

import ans_tune
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.networks import build_network
from ans_tune.encoders.weight_names import as_built

NAMES = ["text", "frozen", "tuned", "pixels"]


@pytest.fixture
def expected(workers, tmp_path):
    workers.work = None
    with tarfile.open(Path(__file__).with_name("made-by-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with contextlib.closing(sqlite3.connect("ans-tune.db")) as store:
        store.executescript(Path("store.sql").read_text().replace("/project", str(tmp_path)))
    return json.loads(Path("expected.json").read_text())


def probabilities(model, name):
    return model.predict("tickets.csv" if name == "text" else "photos/b", on_note=print).filter(like="p_")[:4]


@pytest.mark.parametrize("name", NAMES)
def test_an_export_predicts_the_same_and_its_study_exports_it_again_and_resumes(expected, name):
    for model in map(ans_tune.load, (f"{name}-model", exported_with_released_scaling(name, "again"))):
        assert np.allclose(probabilities(model, name), expected[name]["probabilities"], atol=1e-5)
    ans_tune.resume(name, trials=2)
    assert [trial.state for trial in ans_tune.trials(name)] == ["COMPLETE"] * 2


@pytest.mark.parametrize("name", ["text", "frozen"])
def test_a_new_study_takes_no_features_from_an_old_ones_cache(expected, workers, name):
    ans_tune.resume(name, trials=2)
    old = workers.encoded_rows
    ans_tune.run(expected[name]["study"] | {"name": "new"})
    assert workers.encoded_rows >= 2 * old > 0
    ans_tune.export("new", "new-model")
    data = "tickets.csv" if name == "text" else "photos/b"
    new, earlier = (ans_tune.load(folder).encode(data) for folder in ("new-model", f"{name}-model"))
    assert new.shape[1] == 4 if name == "text" else not np.allclose(new, earlier, atol=0.01)


def test_a_fine_tuned_export_names_its_weights_as_the_encoders_own_file_does(expected):
    exported_with_released_scaling("tuned", "again")
    saved = safetensors.torch.load_file("again/weights.safetensors")
    names = {name.partition(".body.")[2] for name in saved if ".body." in name}
    assert names == set(safetensors.torch.load_file("vit/model.safetensors"))
    assert "encoder.layer.0.attention.attention.key.weight" in names
    model = ans_tune.load("again")
    assert np.allclose(probabilities(model, "tuned"), expected["tuned"]["probabilities"], atol=1e-5)
    assert model.description["model"] == "./vit"


def test_weights_and_optimiser_slots_under_older_names_are_renamed(expected):
    network = torch.nn.Sequential(build_network(find_encoder("./vit")))
    older = safetensors.torch.load_file("vit/model.safetensors")
    slots = {
        f"{slot}.0.body.{name}": factor * one
        for slot, factor in (("mean", 2), ("square", 3))
        for name, one in older.items()
    }
    renamed = as_built(network, slots)
    assert len(renamed) == len(slots)
    for name, one in network.state_dict().items():
        assert renamed[f"mean.{name}"].equal(2 * one) and renamed[f"square.{name}"].equal(3 * one)
