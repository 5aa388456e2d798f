import runpy
import shutil
from pathlib import Path

import pytest

import ans_tune

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(engine, tmp_path, monkeypatch, capsys):
    def example(name):
        monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path))
        runpy.run_path(shutil.copy(EXAMPLES / name, tmp_path), run_name="__main__")
        return capsys.readouterr().out

    return example


@pytest.mark.parametrize("name", ["ans_gate.py", "depth_process.py", "conv_layers.py"])
def test_a_public_layer_learns_in_a_plain_loop(example, name):
    assert float(example(name).split()[-1]) > 0.85


def test_own_network(example):
    example("own_network.py")
    assert ans_tune.status("own").best.metrics["accuracy"] > 0.9


def test_own_tensors(example):
    assert float(example("own_tensors.py").splitlines()[1].split()[1]) == pytest.approx(0.84, abs=0.15)


def test_a_regulariser_in_one_file_is_searched_beside_ans(example):
    example("jitter.py")
    accuracy = ans_tune.frame("jitter").groupby("method")["accuracy"].max()
    assert list(accuracy.index) == ["ans", "jitter:Jitter"] and accuracy.min() > 0.9
