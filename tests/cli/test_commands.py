import csv
import io
import json
import shlex
import socket
import subprocess
import sys

import pytest

import ans_tune

NAME = "[red]=1+1 <b>"
GRID = {
    "data": "digits",
    "search": "grid",
    "epochs": 4,
    "pruning": True,
    "space": {"lr": [0.001, 0.01, 0.1], "width": [32, 64], "seed": [0, 1]},
}


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def study(workers):
    return ans_tune.run(GRID, name=NAME)


def test_status_and_trials_agree_in_every_format(command, study):
    status = strict_json(command("status", NAME, "--json").out)
    assert strict_json(command("status", "--json").out) == [status]
    trials = strict_json(command("trials", NAME, "--format", "json").out)
    assert trials[0].keys() >= {"number", "state", "params", "epochs", "metrics", "curve"}
    assert all(trial["curve"][-1] == {"epoch": trial["epochs"]} | trial["metrics"] for trial in trials)
    assert status["best"].items() <= trials[study.best.number].items()
    assert status["counts"]["PRUNED"] == sum(trial["state"] == "PRUNED" for trial in trials) == 8
    rows = list(csv.DictReader(io.StringIO(command("trials", NAME, "--format", "csv").out)))
    assert [(float(row["ece"]), float(row["lr"])) for row in rows] == [
        (t["metrics"]["ece"], t["params"]["lr"]) for t in trials
    ]
    assert len(command("trials", NAME).out.splitlines()) == 13
    assert f"{NAME}  finished  12 of 12 trials (4 complete, 8 pruned)" in command("status").out


@pytest.mark.parametrize("cap", [0.5, 0.001])
def test_status_and_the_report_name_the_same_best_trial(command, workers, cap):
    ans_tune.run(GRID | {"select": {"maximize": "accuracy", "max_ece": cap}}, name="s")
    shown, rule = command("status", "s").out, f"the highest accuracy with ECE at most {cap}"
    report = (command.folder / command("report", "s").out.strip()).read_text()
    assert rule in shown and rule in report
    if cap == 0.001:
        assert "No trial meets" in shown and "No trial meets" in report
    else:
        best = max(
            (t for t in ans_tune.trials("s") if t.state == "COMPLETE"), key=lambda t: t.metrics["accuracy"]
        )
        assert f"trial {best.number}," in shown
        assert f"trial {best.number}</" in report.lower() or f"trial {best.number} " in report.lower()


def test_a_heatmap_has_the_means_of_the_trials_in_the_store(command, study):
    command(
        "heatmap", NAME, "lr", "width", "--metric", "ece", "--epoch", 3, "--where", "seed=1", "-o", "map.json"
    )
    cells = strict_json((command.folder / "map.json").read_text())["cells"]
    trials = [trial for trial in ans_tune.trials(NAME) if trial.params["seed"] == 1]
    expected = {(trial.params["lr"], trial.params["width"]): trial.curve[2]["ece"] for trial in trials}
    assert {(cell["x"], cell["y"]): cell["value"] for cell in cells} == expected


def test_a_printed_preset_passes_check_and_stores_nothing(command):
    assert "truncation-width-grid" in command("presets").out
    (command.folder / "mine.yaml").write_text(command("presets", "quickstart").out)
    plan = command("check", "mine.yaml", "--set", "epochs=10", "--trials", 9, PYTHONIOENCODING="ascii").out
    assert "forest, 9 trials" in plan and "pruned at epochs 3, 9" in plan
    assert [path.name for path in command.folder.iterdir()] == ["mine.yaml"]


def test_fork_says_what_it_kept_and_what_to_type(command, study):
    told = command("fork", NAME, "new one", "--set", "width=[64, 128]", "--without", "0,11").out
    assert "starts with 5 trials" in told and "ans-tune resume 'new one'" in told


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run quickstrat", "Did you mean 'quickstart'"),
        ("run quickstart --set ans.alhpa=1", "ans.alpha"),
        ("run quickstart --set epochs", "KEY=VALUE"),
        ("run quickstart --set data=nowhere", "nowhere"),
        ("run quickstart --trials 0", "--trials"),
        ("run quickstart --workers -1", "--workers"),
        ("run quickstart --storage nonsense", "sqlite:///FILE"),
        ("run quickstart --storage sqlite:///no/folder/x.db", "folder"),
        ("run quickstart --storage sqlite:///~no-such-user/x.db", "folder"),
        ("check quickstart --set 'dropout.rate={low: 0, high: 0.5, step: 0.1666666667}'", "step"),
        ("run quickstart --address ray://127.0.0.1:1", "ray job submit"),
        ("run quickstart --address 127.0.0.1:1", "Cannot reach a Ray cluster"),
        ("resume nothing", "no study named"),
        ("status nothing", "no study named"),
        ("fork a b --without x", "trial numbers"),
        ("presets nothing", "quickstart"),
        ("dashboard", "no study"),
    ],
)
def test_wrong_input_gets_one_message_and_leaves_no_store(command, line, words):
    refused = command(*shlex.split(line), expected=2)
    errors = [line for line in refused.err.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1 and words in errors[0]
    assert "Traceback" not in refused.err and not refused.out
    assert list(command.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        (["--help"], "sqlalchemy pydantic numpy"),
        (["status", NAME], "optuna"),
        (["trials", NAME, "--format=csv"], "optuna"),
    ],
)
def test_quick_commands_import_nothing_heavy(study, line, absent):
    run = [sys.executable, "-X", "importtime", "-m", "ans_tune", *line]
    imports = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    modules = {entry.rpartition("|")[2].strip() for entry in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "ray", "plotly", *absent.split()}


def test_an_address_where_something_else_listens_is_refused(command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        running = command.start("run", "quickstart", "--address", f"127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\n")
            assert "something else listens there" in running.finish(2).err


def test_every_public_name_can_be_imported():
    assert all(getattr(ans_tune, name).__doc__ for name in ans_tune.__all__)


@pytest.mark.parametrize(
    ("words", "offered"), [("run quick", "quickstart"), ("report ", NAME), ("con", "confirm")]
)
def test_the_shell_completes_commands_presets_and_studies(command, study, words, offered):
    line = {"COMP_WORDS": f"ans-tune {words}", "COMP_CWORD": str(len(words.split(" ")))}
    assert command(_ANS_TUNE_COMPLETE="complete_bash", **line).out.splitlines() == [offered]
