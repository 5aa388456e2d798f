import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import ans_tune
from ans_tune.spec.reader import read_study

VALIDATOR = Draft202012Validator(ans_tune.schema())


def test_the_committed_schema_is_current():
    committed = Path(__file__).parents[2] / "docs/study.schema.json"
    Draft202012Validator.check_schema(ans_tune.schema())
    assert json.loads(committed.read_text()) == ans_tune.schema(), (
        "Run: ans-tune schema > docs/study.schema.json"
    )


@pytest.mark.parametrize("name", ans_tune.presets())
def test_presets_are_valid_as_written_and_as_stored(name):
    for document in (YAML(typ="safe").load(ans_tune.presets(name)), read_study(name).document()):
        assert [error.message for error in VALIDATOR.iter_errors(document)] == []


@pytest.mark.parametrize(
    "wrong", [{"epocs": 3}, {"search": "best"}, {"space": {"ans.alhpa": 1}}, {"space": {"lr": {"low": 0.1}}}]
)
def test_what_check_refuses_is_marked(wrong):
    assert not VALIDATOR.is_valid({"data": "digits"} | wrong)
