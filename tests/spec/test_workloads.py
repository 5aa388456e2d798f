"""The seam for kinds of trial."""

from pkgutil import resolve_name
from typing import ClassVar

import pytest
from pydantic import TypeAdapter

from ans_tune.errors import InputError
from ans_tune.spec import json_schema, reader, workloads
from ans_tune.spec.study import StudySpec
from ans_tune.spec.workloads.own_code import OwnCode
from ans_tune.workloads.inputs import Inputs


class Script(OwnCode):
    key = "script"
    forms: ClassVar = {**OwnCode.forms, "model": TypeAdapter(str)}

    patterns: dict[str, str] | None = None


SCRIPT = {"script": "python a/train.py", "objectives": {"loss": "minimize"}, "space": {"rate": [1, 2]}}


@pytest.fixture
def registered(monkeypatch):
    kinds = (*workloads.OWN_CODE, Script)
    for module in (workloads, reader, json_schema):
        monkeypatch.setattr(module, "OWN_CODE", kinds)
    monkeypatch.setattr(workloads, "WORKLOADS", (*workloads.WORKLOADS, Script))


@pytest.mark.parametrize("kind", workloads.WORKLOADS)
def test_what_a_workload_names_is_there(kind):
    assert issubclass(resolve_name(kind.inputs), Inputs)
    assert callable(resolve_name(kind.trainer))
    assert callable(resolve_name(kind.exporter))


@pytest.mark.usefixtures("registered")
def test_a_new_kind_is_read_and_stored_with_its_own_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = reader.read_study(SCRIPT | {"patterns": {"loss": "L (.*)"}}, {"rate": [3, 4, 5]})
    assert (spec.model, spec.encoders, spec.signs, spec.budget()) == (SCRIPT["script"], [], {"loss": 1}, 3)
    stored = spec.to_store()
    assert (stored["script_folder"], stored["patterns"]) == (str(tmp_path.resolve()), {"loss": "L (.*)"})
    assert not {"model", "data", "precision", "workload"} & stored.keys()
    assert StudySpec.model_validate(stored).workload == spec.workload
    assert {"script", "script_folder", "patterns"} <= json_schema.study_schema()["properties"].keys()


@pytest.mark.usefixtures("registered")
@pytest.mark.parametrize(
    ("study", "message"),
    [
        (SCRIPT | {"patterns": 3}, "patterns: it should be keys and values"),
        (SCRIPT | {"script": 3}, "script: it should be a valid string"),
        (SCRIPT | {"data": "digits"}, "data: a study with a `script` has no such key"),
        (SCRIPT | {"function": "m:f"}, "script: a study with a `function` has no such key"),
        ({"data": "digits", "workload": "script"}, "workload: there is no such key"),
    ],
)
def test_errors_name_a_new_kinds_keys(study, message):
    with pytest.raises(InputError, match=message):
        reader.read_study(study)
