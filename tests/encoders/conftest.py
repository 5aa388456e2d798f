import pytest
from rig import encoders
from rig.samples import write_images


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    return encoders.text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def timm_encoder(tmp_path_factory):
    return encoders.timm_encoder(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def transformer_encoder(tmp_path_factory):
    return encoders.transformer_encoder(tmp_path_factory.mktemp("dino"))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path / "cache"))


@pytest.fixture
def engine(workers):
    """Real training, in this process, beside tickets.csv."""
    workers.work = None
    encoders.tickets().drop(columns="hours").to_csv("tickets.csv", index=False)
    return workers


@pytest.fixture
def photos(engine, tmp_path):
    return str(write_images(tmp_path / "photos", side=32))
