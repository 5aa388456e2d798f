"""From files to predictions with the encoders that `auto` really picks. They must be in Hugging Face's cache."""

import pandas as pd
import pytest
from huggingface_hub import try_to_load_from_cache
from rig.encoders import tickets
from rig.samples import write_images

from ans_tune.catalog.encoders import ENGLISH, PHOTOS

SLOW_IMPORTS = [
    "bert.modeling_bert",
    "dinov2.modeling_dinov2",
    "auto.tokenization_auto",
    "auto.modeling_auto",
]


@pytest.mark.parametrize("name", [ENGLISH, PHOTOS])
def test_an_export_predicts_with_no_network_and_no_cache(command, real_hub_cache, name):
    if not try_to_load_from_cache(name, "model.safetensors", real_hub_cache):
        pytest.skip(f"{name} has not been downloaded; .ci/run does that")
    folder = command.folder
    if name == ENGLISH:
        tickets(90)[["message", "topic"]].to_csv(folder / "t.csv", index=False)
        data, new, expected = "{path: t.csv", "new.csv", ["delivery", "login"]
        (folder / new).write_text("message\nwhere is the package I ordered\nI cannot sign in\n")
    else:
        write_images(folder / "p", 45, side=32)
        data, new, expected = "{path: p, image_size: 56", "p/b", ["b"] * 15
    study = f"data: {data}, encoder: {name}}}\nspace: {{method: linear}}\n"
    (folder / "s.yaml").write_text(study)
    command.environment |= {"HF_HUB_CACHE": real_hub_cache, "ANS_TUNE_DATA": str(folder / "cache")}
    command.environment["FORK_IMPORTS"] = " ".join(f"transformers.models.{one}" for one in SLOW_IMPORTS)
    assert "licence apache-2.0" in command("run", "s.yaml", "--workers", 1).err
    command("export", "s", "-o", "model")
    command.environment |= {"HF_HUB_CACHE": str(folder / "empty"), "ANS_TUNE_DATA": str(folder / "empty")}
    command("predict", "model", new, "-o", "out.csv")
    assert pd.read_csv(folder / "out.csv").prediction.tolist() == expected
    assert not (folder / "empty").exists()
