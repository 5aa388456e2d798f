"""An export replaces only its own study's, and of that every file and no other."""

import json
import shutil
from pathlib import Path

import pytest

import ans_tune
from ans_tune.inference.destination import replacing

pytestmark = pytest.mark.usefixtures("tables_4")


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("name", "folder"), [("scans", "visits-model"), ("loop", "own-model"), ("scans", "loop-model")]
)
def test_another_studys_export_is_refused(name, folder):
    before = contents(folder)
    with pytest.raises(ans_tune.InputError, match=rf"named '{folder.removesuffix('-model')}'.*--replace"):
        ans_tune.export(name, folder)
    assert contents(folder) == before


def test_a_study_is_known_after_a_rename_and_not_by_its_name():
    ans_tune.export("scans", "new")
    ans_tune.run("scans.yaml", overrides={"lr": 0.02}, storage="sqlite:///other.db")
    for folder in ("new", "scans-model"):
        with pytest.raises(ans_tune.InputError, match="another study"):
            ans_tune.export("scans", folder, storage="sqlite:///other.db")
    ans_tune.rename("scans", "renamed")
    assert ans_tune.export("renamed", "new").description["study"] == "renamed"


def test_auto_refuses_before_it_trains(workers):
    with pytest.raises(ans_tune.InputError, match=r"mixed-model holds.*--replace"):
        ans_tune.auto("visits.csv", name="mixed", encoder="none", time=30, storage="sqlite:///other.db")
    assert workers.jobs == [] and not Path("other.db").exists()


def test_replacing_removes_the_old_exports_files_and_none_of_the_users():
    own = {"notes.txt": b"mine", "tuned.safetensors": b"mine"}
    for name, content in own.items():
        Path("mixed-model", name).write_bytes(content)
    ans_tune.export("loop", "mixed-model", replace=True)
    assert contents("mixed-model").keys() == own.keys() | contents("loop-model").keys()
    Path("mixed-model/study.yaml").write_bytes(own.setdefault("study.yaml", b"mine"))
    for _ in range(2):
        ans_tune.export("scans", "mixed-model", replace=True)
    assert contents("mixed-model").keys() == own.keys() | contents("scans-model").keys()
    assert own.items() <= contents("mixed-model").items()


def test_a_users_file_is_not_overwritten_even_with_replace():
    Path("loop-model/README.md").write_text("mine")
    before = contents("loop-model")
    with pytest.raises(ans_tune.InputError, match=r"README\.md is no part"):
        ans_tune.export("scans", "loop-model", replace=True)
    assert contents("loop-model") == before


def test_the_last_check_is_made_as_the_files_move_and_stays_within_the_folder():
    """As for a download from a server, or for two exports at once."""
    description = json.loads(Path("loop-model/trial.json").read_text())
    Path("loop-model/trial.json").write_text(json.dumps(description | {"files": ["../visits.csv"]}))
    with pytest.raises(ans_tune.InputError, match="--replace"), replacing(Path("loop-model")) as scratch:
        shutil.copytree("scans-model", scratch, dirs_exist_ok=True)
    with replacing(Path("loop-model"), replace=True) as scratch:
        shutil.copytree("scans-model", scratch, dirs_exist_ok=True)
    assert Path("visits.csv").exists() and not Path("loop-model/trial.json").exists()
