"""A study's `command` and `patterns`, and the files that the command is made of."""

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from ans_tune.commands.files import files_of
from ans_tune.errors import InputError
from ans_tune.spec.reader import read_study
from ans_tune.usercode.command_line import CommandLine

SETTINGS = {"lr": 0.01, "tag": "a b; $(c) {lr}", "amp": False}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("p --tag {tag} 'x {lr}'", ["p", "--tag", "a b; $(c) {lr}", "x 0.01"]),
        ("p {lr} {args}", ["p", "0.01", "--tag=a b; $(c) {lr}", "--amp=false"]),
        ("p {overrides}", ["p", "lr=0.01", "tag='a b; $(c) {lr}'", "amp=false"]),
        ("p --beta {beta} --b={beta} -e {epochs} \\\n {folder}/m", ["p", "-e", "9", "/f/m"]),
        ("""p {{lr}} ${lr} '{"a":{"b":{lr}}}' '>'""", ["p", "{lr}", "${lr}", '{"a":{"b":0.01}}', ">"]),
        ("A={lr} p", ["env", "A=0.01", "p"]),
    ],
)
def test_placeholders(written, expected):
    line = CommandLine(written, [*SETTINGS, "beta"])
    assert line.arguments(SETTINGS | {"seed": 0}, epochs=9, folder="/f") == expected


@pytest.mark.parametrize("value", ["a,b", "it's", "a\\", "é=(1)", "", -1e-05, None, True])
def test_hydra_reads_each_value_as_it_was_written(value):
    _, override = CommandLine("p {overrides}", ["x"]).arguments({"x": value})
    assert OverridesParser.create().parse_override(override).value() == value


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "p {lrr}"}, "{lrr} is not in `space`. Did you mean 'lr'"),
        ({"command": "p"}, "never given 'lr'"),
        ({"command": "p x{args}"}, "must stand alone"),
        ({"command": "p {lr} | tee log"}, "no shell runs it"),
        ({"command": "p {lr} 2>&1"}, "no shell runs it"),
        ({"command": "p '{lr}"}, "not closed"),
        ({"command": " "}, "give a program"),
        ({"patterns": {"acc": "("}}, "patterns.acc: .* is not a regular expression"),
        ({"patterns": {"acc": "Accuracy"}}, "one pair of brackets"),
    ],
)
def test_mistakes_are_explained(keys, message):
    with pytest.raises(InputError, match=message):
        read_study({"command": "p {lr}", "objectives": {"acc": "maximize"}, "space": {"lr": [1, 2]}} | keys)


def test_a_commands_files_are_its_code_and_configuration_and_not_its_data_or_results(tmp_path):
    code = {
        "run.sh": 'python "$(dirname "$0")/src/train.py" --config c.json --out r.json d.csv > log.yaml # old.py',
        "src/train.py": "import hydra, net\n@hydra.main(config_path='../conf')\ndef main(c): pass",
        "src/net.py": "",
        "conf/model/small.yaml": "",
        "c.json": "",
    }
    for name, text in (code | dict.fromkeys(["r.json", "d.csv", "log.yaml", "old.py"], "")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert files_of(["sh", "run.sh"], tmp_path) == sorted(tmp_path / name for name in code)
