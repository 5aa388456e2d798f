"""Programs that were written against a release keep working."""

import runpy
from pathlib import Path

from rig.interface import assert_holds, command_interface, printed_json, python_interface


def assert_accepts(now, then, ordered, named, where):
    """Every call that was valid still is. A ! marks what must be given."""

    def bare(names):
        return [name.rstrip("!") for name in names]

    assert bare(now[ordered])[: len(then[ordered])] == bare(then[ordered]), where
    assert set(bare(then[named])) <= set(bare(now[ordered] + now[named])), where
    for kind in (ordered, named):
        required = [name for name in now[kind] if name.endswith("!")]
        assert all(required.count(name) <= then[kind].count(name) for name in required), where


def test_a_program_written_against_the_release_runs(released, tmp_path):
    runpy.run_path(str(Path(__file__).with_name("program.py")))
    assert (tmp_path / "predictions.csv").exists()


def test_every_released_name_and_argument_is_still_there(released):
    then, now = released("interface")["python"], python_interface()
    assert set(then) <= set(now)
    for name, parameters in then.items():
        if parameters:
            assert_accepts(now[name], parameters, "positional", "keyword", name)


def test_every_released_command_and_flag_is_still_there(released):
    now = command_interface()
    for name, parameters in released("interface")["commands"].items():
        assert_accepts(now[name], parameters, "argument", "option", name)


def test_commands_print_the_json_that_the_release_printed(released, workers):
    for line, then in released("printed").items():
        assert_holds(printed_json(*line.split()), then, line)
    assert workers.jobs == []
