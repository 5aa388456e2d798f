"""What programs can depend on, as plain data. It runs on a release, to record it, and on today's code."""

import dataclasses
import inspect
import json

import pytest
import typer
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app

PROSE = ("verdict", "rule")


def assert_holds(now, then, where):
    """Keys may have been added, and sentences reworded."""
    if isinstance(then, dict):
        assert set(then) <= set(now), where
        for key, value in then.items():
            if key in PROSE:
                assert isinstance(now[key], str), where
            else:
                assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def printed_json(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def python_interface():
    """By dotted name, the parameters of each public function, constructor and method; None for an attribute."""
    found = {}
    for name in ans_tune.__all__:
        member = getattr(ans_tune, name)
        is_class = inspect.isclass(member)
        # Users receive records and models, and make only layers.
        found[name] = _parameters(member) if not is_class or hasattr(member, "forward") else None
        if is_class:
            fields = dataclasses.fields(member) if dataclasses.is_dataclass(member) else ()
            for key in {*vars(member), *(field.name for field in fields)}:
                if not key.startswith("_"):
                    part = getattr(member, key, None)
                    found[f"{name}.{key}"] = _parameters(part) if inspect.isfunction(part) else None
    return dict(sorted(found.items()))


def command_interface():
    """By command, its arguments in order and its options' spellings. A ! marks what must be given."""
    return {
        name: {
            kind: [
                (spelling if kind == "option" else "argument") + "!" * one.required
                for one in command.params
                if one.param_type_name == kind
                for spelling in (*one.opts, *one.secondary_opts)
            ]
            for kind in ("argument", "option")
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def _parameters(function):
    """Names by how they can be passed. A ! marks what must be given."""
    parameters = inspect.signature(function).parameters.values()
    kinds = {"positional": inspect.Parameter.POSITIONAL_OR_KEYWORD, "keyword": inspect.Parameter.KEYWORD_ONLY}
    return {
        label: [one.name + "!" * (one.default is one.empty) for one in parameters if one.kind == kind]
        for label, kind in kinds.items()
    }
