"""Reading a study runs none of the code that its row names."""

import shutil
from pathlib import Path

import pytest
from rig.samples import customers

import ans_tune
from ans_tune.errors import InputError
from ans_tune.usercode import importing

NETWORK = """
from pathlib import Path
from torch import nn

Path(__file__).with_name("imported").touch()

def build(shape, width):
    return nn.Sequential(nn.Linear(shape[0], width), nn.ReLU())
"""


@pytest.fixture
def marker(workers):
    """A file that appears when the study's module is imported."""
    workers.work = None
    Path("own_net.py").write_text(NETWORK)
    customers().to_csv("t.csv", index=False)
    space = {"width": [4, 8], "lr": [0.01, 0.03]}
    ans_tune.run(
        {
            "name": "s",
            "data": "t.csv",
            "model": "own_net:build",
            "search": "grid",
            "epochs": 2,
            "space": space,
        }
    )
    importing.use_folder("")
    path = Path("imported").resolve()
    path.unlink()
    return path


def test_reading_imports_nothing_and_the_report_says_what_it_lacks(marker):
    assert ans_tune.status("s").finished_trials == len(ans_tune.trials("s")) == len(ans_tune.frame("s")) == 4
    assert len(ans_tune.heatmap("s", "lr", "width").cells) == 4
    assert {"front", "curves-ece", "heatmap-lr-width-accuracy"} <= ans_tune.figures("s").keys()
    page = ans_tune.report("s").read_text(encoding="utf-8")
    assert "This section is left out. It needs the code of own_net:build" in page
    assert not marker.exists()


def test_a_named_model_comes_from_the_callers_folder_and_not_the_stored_one(marker, monkeypatch, sqlite):
    Path("copy").mkdir()
    shutil.copy("own_net.py", "copy")
    monkeypatch.chdir("copy")
    assert "reliability-after" in ans_tune.figures("s", model="own_net:build", storage=sqlite)
    assert Path("imported").exists()
    assert not marker.exists()


def test_another_model_than_the_studys_is_refused(marker):
    with pytest.raises(InputError, match="is own_net:build, not other:build"):
        ans_tune.report("s", model="other:build")
    assert not marker.exists()
