"""Commands hand their options on by name, which no type checker follows."""

import inspect

import pytest

import ans_tune
from ans_tune.cli import commands

_READ_BY_THE_COMMAND = {
    "assignments": ["epochs=2"],
    "where": ["lr=0.1"],
    "values": ["lr=0.1,1"],
    "server": None,
    "storage": None,
}


class _CalledError(Exception):
    pass


@pytest.mark.parametrize(
    "name",
    "run resume submit heatmap confirm export predict evaluate auto dashboard serve serve_model".split(),  # noqa: SIM905
)
def test_every_option_of_a_command_is_a_parameter_of_its_function(name, monkeypatch):
    command, signature = getattr(commands, name), inspect.signature(getattr(ans_tune, name))
    given = {key: _READ_BY_THE_COMMAND.get(key, key) for key in inspect.signature(command).parameters}

    def function(*arguments, **keywords):
        raise _CalledError(signature.bind(*arguments, **keywords).arguments)

    monkeypatch.setattr(ans_tune, name, function)
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    monkeypatch.setattr("logging.Logger.setLevel", lambda *_: None)
    with pytest.raises(_CalledError) as called:
        command(**given)
    shared = given.keys() & signature.parameters.keys() - {"dashboard", *_READ_BY_THE_COMMAND}
    assert shared and {key: called.value.args[0][key] for key in shared} == {key: key for key in shared}
