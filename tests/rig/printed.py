"""The JSON that a command prints, and whether it holds what a release printed."""

import json

import pytest
from typer.testing import CliRunner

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
