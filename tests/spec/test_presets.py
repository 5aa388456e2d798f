import pytest

from ans_tune.errors import InputError
from ans_tune.spec.presets import preset_names, preset_summaries, preset_text
from ans_tune.spec.reader import read_study


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_parses_and_uses_all_its_settings(name, read):
    spec = read_study(name)
    assert spec.name == name
    assert spec.search_space.unused() == []
    assert read(preset_text(name), {"name": name}) == spec
    assert preset_text(name).startswith(f"# {preset_summaries()[name]}\n")


@pytest.mark.parametrize("name", ["ans-grid", "depth-grid", "truncation-width-grid"])
def test_grids_are_unpruned_and_repeated(name):
    spec = read_study(name)
    assert spec.rungs == []
    assert len(spec.space["seed"]) > 1
    assert spec.budget() == len(list(spec.search_space.points()))


def test_a_file_wins_over_a_preset_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quickstart").write_text("data: mnist")
    (tmp_path / "ans-grid").mkdir()
    assert read_study("quickstart").data.name == "mnist"
    assert read_study("ans-grid").search == "grid"


def test_an_unknown_preset_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'ans-grid'"):
        preset_text("ansgrid")
