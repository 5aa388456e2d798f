"""Studies with a user's own method, from the study file to a loaded model."""

import json
import shutil
import sqlite3
from importlib.metadata import EntryPoint
from pathlib import Path
from unittest.mock import patch

import pytest
from methods import unruly
from rig.samples import customers

import ans_tune
from ans_tune.catalog import plugins
from ans_tune.errors import InputError
from ans_tune.server.queue.policy import Policy
from ans_tune.spec.reader import read_study
from ans_tune.usercode import importing

OWN = "jitter:Jitter"
SPACE = {"method": ["ans", OWN], "width": 8, "layers": 1, "lr": [0.01, 0.03], "jitter.spread": [0.1, 1]}


@pytest.fixture
def imported(workers):
    """Says whether the plugin has been imported in this folder since it was last asked."""
    workers.work = None
    marking = 'from pathlib import Path\n\nPath(__file__).with_name("imported").touch()\n'
    Path("jitter.py").write_text(unruly.EXAMPLE.read_text(encoding="utf-8") + marking, encoding="utf-8")
    customers().to_csv("t.csv", index=False)
    marker = Path("imported").resolve()

    def imported():
        importing.use_folder("")
        was = marker.exists()
        marker.unlink(missing_ok=True)
        return was

    return imported


def study(space=SPACE, **keys):
    return {"name": "s", "data": "t.csv", "search": "grid", "epochs": 2, "space": space} | keys


def test_a_plugin_is_searched_beside_ans_and_its_code_travels(imported, workers):
    assert ans_tune.check(study()).fixed["jitter.charge"] == 0
    assert ans_tune.run(study()).counts["COMPLETE"] == 6
    own = [trial for trial in ans_tune.trials("s") if trial.params["method"] == OWN]
    assert len({trial.metrics["nll"] for trial in own}) == 4
    assert all(dict(job.code).keys() == {"jitter.py"} for job in workers.jobs)
    assert any(
        job.stack and [one.settings["method"] for one in job.members] == [OWN] * 4 for job in workers.jobs
    )
    assert ans_tune.run(study()).finished_trials == 6
    assert {one.settings["method"] for one in ans_tune.confirm("s", top=6, seeds=2).finalists} == {"ans", OWN}
    ans_tune.fork("s", "wider", overrides={"jitter.spread": [0.1, 1, 2]})
    assert ans_tune.status("wider").counts["COMPLETE"] == 6


def test_reading_a_study_imports_no_plugin(imported):
    ans_tune.run(study(SPACE | {"method": OWN}))
    assert imported()
    assert ans_tune.status("s").finished_trials == len(ans_tune.trials("s")) == len(ans_tune.frame("s")) == 4
    assert len(ans_tune.heatmap("s", "lr", "jitter.spread").cells) == 4
    page = ans_tune.report("s").read_text(encoding="utf-8")
    assert f"It needs the code of {OWN}" in page and "Jitter, with" in page
    assert not imported()
    assert "reliability-after" in ans_tune.figures("s", model=OWN)
    assert imported()


def test_a_store_that_names_an_undeclared_plugin_gets_none_imported(imported):
    ans_tune.run(study({"method": ["ans", "none"], "width": 8}))
    with sqlite3.connect("ans-tune.db") as connection:
        (table,) = connection.execute(
            "select name from sqlite_master where sql like '%lease_token%'"
        ).fetchone()
        spec = json.loads(connection.execute(f"select spec from {table}").fetchone()[0])
        spec["space"]["method"].append(OWN)
        connection.execute(f"update {table} set spec = ?", [json.dumps(spec)])
    connection.close()
    assert "reliability-after" in ans_tune.figures("s")
    assert not imported()


def test_an_exported_plugin_is_loaded_only_when_the_caller_names_it(imported):
    ans_tune.run(study(SPACE | {"method": OWN, "lr": 0.01}))
    expected = ans_tune.export("s", "model").predict("t.csv")
    imported()
    for wrong in (None, "jitter:Other"):
        with pytest.raises(InputError, match=f"uses your own method, '{OWN}'"):
            ans_tune.load("model", model=wrong)
    assert ans_tune.load("model", model=unruly.Jitter).predict("t.csv").equals(expected)
    assert not imported()
    assert ans_tune.load("model", model=OWN).predict("t.csv").equals(expected)
    assert f'model="{OWN}"' in Path("model/README.md").read_text(encoding="utf-8")


def test_an_installed_plugin_goes_by_its_entry_point(imported, workers, monkeypatch):
    monkeypatch.syspath_prepend(Path(unruly.__file__).parents[1])
    space = {"shake.size": [0.1, 0.5], "width": 8}
    with patch.dict(plugins.installed(), shake=EntryPoint("shake", "methods.unruly:Averages", plugins.GROUP)):
        assert ans_tune.run(study(space)).best.params["method"] == "shake"
        ans_tune.export("s", "model")
        assert len(ans_tune.load("model").predict("t.csv")) == len(customers())
    assert workers.jobs[0].code == ()
    assert ans_tune.status("s").counts["COMPLETE"] == 2
    with pytest.raises(InputError, match="No installed package offers the method 'shake'"):
        ans_tune.load("model")


def test_a_class_may_stand_in_the_space_and_check_notes_a_broken_rule(imported):
    (notice,) = [
        one for one in ans_tune.check(study({"method": unruly.ReadsAValue})).notices if "stacks" in one
    ]
    assert "methods.unruly:ReadsAValue" in notice and "reads a tensor's value" in notice


def test_a_plugin_is_found_beside_its_study_file(imported):
    Path("project").mkdir()
    shutil.move("jitter.py", "project")
    Path("project/s.yaml").write_text(json.dumps(study(data="../t.csv")))
    assert ans_tune.check("project/s.yaml", overrides={"model": "mlp", "jitter.charge": [0, 1]}).trials == 10


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"jitter.sprad": 1}, "space.jitter.sprad: there is no such setting. Did you mean 'jitter.spread'"),
        ({"jitter.spread": 3}, "at most 2"),
        ({"jitter.spread": {"low": 0, "high": 1}}, "a grid cannot cover a continuous range"),
        ({"noise.spread": 1}, "begin with `jitter.`"),
        ({"method": "jitter.py:Jitter"}, "Name a module and a class"),
        ({"method": "jitter:Dropout"}, "`dropout.`, which is taken"),
        ({"method": [OWN, "other:Jitter"]}, "would have the same names"),
        ({"method": "missing:Jitter"}, "Cannot import the method missing:Jitter"),
        ({"method": "jitter:Tensor"}, "must be a subclass of ans_tune.Method"),
    ],
)
def test_a_wrong_plugin_or_setting_is_refused(imported, space, message):
    with pytest.raises(InputError, match=message):
        ans_tune.check(study({"method": OWN} | space))


def test_a_server_admits_only_the_plugins_that_it_lists(imported):
    spec = read_study(study(data="digits"))
    with pytest.raises(InputError, match=f"does not import the method '{OWN}'"):
        Policy((), frozenset(), Path("/server")).admit(spec, None)
    assert Policy((), frozenset([OWN]), Path("/server")).admit(spec, None).model_folder == "/server"
    assert not imported()
