"""Where an encoder comes from, and what is never loaded."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

import ans_tune
from ans_tune.encoders.finding import find_encoder
from ans_tune.encoders.runner import Runner
from ans_tune.errors import InputError
from ans_tune.server.queue.policy import Policy
from ans_tune.spec.reader import read_study


def study(encoder, data="tickets.csv"):
    return {"name": "s", "data": {"path": data, "encoder": encoder}, "epochs": 1, "space": {"layers": 1}}


@pytest.fixture
def publish(tmp_path, monkeypatch, text_encoder):
    """Puts a revision of acme/tiny into an empty cache of the hub, as its main branch."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))

    def publish(revision):
        home = tmp_path / "hub/models--acme--tiny"
        (home / "refs").mkdir(parents=True, exist_ok=True)
        (home / "refs/main").write_text(revision)
        return shutil.copytree(text_encoder, home / "snapshots" / revision)

    return publish


def test_check_downloads_once_and_says_how_much(engine, publish, monkeypatch):
    folders = []

    def download(name, revision, allow_patterns):
        assert not any(file.endswith((".py", ".bin")) or "*" in file for file in allow_patterns)
        folders[:] = folders or [publish("a" * 40)]
        return folders[0]

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    told = "0 MB for the encoder acme/tiny (revision aaaaaaaaaaaa, licence mit)."
    assert f"Downloaded {told}" in ans_tune.check(study("acme/tiny")).notices
    assert not any("Downloaded" in one for one in ans_tune.check(study("acme/tiny")).notices)


def test_a_study_keeps_its_revision_when_the_hub_moves_on(engine, publish):
    publish("a" * 40)
    ans_tune.run(study("acme/tiny"))
    (publish("b" * 40) / "sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    assert ans_tune.export("s", "model").description["encoder"]["revision"] == "a" * 40
    ans_tune.fork("s", "next")
    assert ans_tune.export("next", "second").description["encoder"]["revision"] == "a" * 40


def test_weights_that_another_library_left_in_the_cache_get_their_other_files(
    publish, text_encoder, monkeypatch
):
    folder = publish("a" * 40)
    for file in ("config.json", "README.md"):
        (folder / file).unlink()

    def download(name, revision, allow_patterns):
        assert revision == "a" * 40
        return shutil.copytree(text_encoder, folder, dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert find_encoder("acme/tiny").facts.licence == "mit"


def test_weights_that_do_not_fit_their_configuration_get_a_message(text_encoder, tmp_path):
    path = shutil.copytree(text_encoder, tmp_path / "mine") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"intermediate_size": 7}))
    with pytest.raises(InputError, match="cannot be loaded"):
        Runner(find_encoder(str(path.parent)))


def test_a_named_encoder_that_cannot_be_had_gets_the_cure(engine, monkeypatch):
    with pytest.raises(InputError, match=r"acme/absent is not on this machine.*HF_HOME"):
        ans_tune.auto("tickets.csv", encoder="acme/absent")
    with pytest.raises(InputError, match="no name on Hugging Face and no folder"):
        ans_tune.check(study("a/b/c"))
    monkeypatch.setattr("ans_tune.encoders.finding._LIBRARIES", ("not_installed",))
    with pytest.raises(InputError, match=r"pip install 'ans-tune\[encoders\]'"):
        ans_tune.check(study("multilingual"))


@pytest.mark.parametrize(
    "asked",
    [
        {"auto_map": {"AutoModel": "own.Model"}},
        {"attn_implementation": "someone/kernel"},
        {"backbone": "someone/else"},
    ],
)
def test_a_configuration_that_asks_for_code_is_refused(engine, text_encoder, asked):
    config = Path(shutil.copytree(text_encoder, "mine"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | asked))
    with pytest.raises(InputError, match="asks for code or files from elsewhere"):
        ans_tune.check(study("mine"))


def test_a_pickle_is_refused_and_so_is_an_encoder_of_the_wrong_kind(
    engine, photos, text_encoder, timm_encoder
):
    Path(shutil.copytree(text_encoder, "mine"), "model.safetensors").rename("mine/pytorch_model.bin")
    with pytest.raises(InputError, match="never from a pickle"):
        ans_tune.check(study("mine"))
    with pytest.raises(InputError, match="reads images, and this study needs one for text"):
        ans_tune.check(study(timm_encoder))
    with pytest.raises(InputError, match="reads text, and this study needs one for images"):
        ans_tune.check(study(text_encoder, photos))


def test_a_server_loads_only_listed_encoders(engine, text_encoder, monkeypatch):
    for keys in ({"data": {"name": "cifar10", "encoder": "acme/a"}}, {"data": "cifar10", "model": "acme/a"}):
        spec = read_study({"name": "s"} | keys)
        with pytest.raises(InputError, match="--allow-encoder"):
            Policy((), frozenset(), Path()).admit(spec, None)
        assert Policy((), frozenset(), Path(), encoders=frozenset(["acme/a"])).admit(spec, None)
    monkeypatch.setenv("ANS_TUNE_ENCODERS", "[]")
    with pytest.raises(InputError, match="--allow-encoder"):
        ans_tune.check(study(text_encoder))


def test_a_cached_copy_that_may_lack_a_layer_is_completed_or_refused(publish, monkeypatch):
    folder = publish("a" * 40)
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text("{}")
    kinds = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in kinds.items()]
    on_the_hub = {
        "modules.json": json.dumps(modules),
        "2_Dense/config.json": '{"out_features": 7}',
        "2_Dense/model.safetensors": "",
    }

    def download(name, revision, allow_patterns):
        for file in on_the_hub.keys() & allow_patterns:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(on_the_hub[file])
        return folder

    assert find_encoder("acme/tiny", reading=3).facts.width == 24
    with pytest.raises(InputError, match=r"lacks modules\.json"):
        find_encoder("acme/tiny")
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert find_encoder("acme/tiny").facts.width == 7
