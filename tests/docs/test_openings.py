"""Each page's opening example runs as written, but shrunk, in this process and with stand-ins for Ray's workers.

A block whose first line is a comment such as `# mine.yaml` is saved under that name.
"""

import contextlib
import functools
import re
import runpy
import sys
from pathlib import Path

import pytest
from rig.manual import ROOT, blocks, commands
from rig.site import running_site
from rig.stand_ins import shorten_auto
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app

# By page, something that its example prints. README.md and the tutorial are run whole.
PRINTS = {
    "README.md": "customers-model",
    "docs/tutorial.md": "p_0",
    "docs/cluster.md": "quickstart",
    "docs/commands.md": '"state": "finished"',
    "docs/constraints.md": "with ECE at most 0.05",
    "docs/data.md": "customer_id",
    "docs/decisions.md": "What its mistakes cost",
    "docs/encoders.md": "tickets-model",
    "docs/functions.md": "loop",
    "docs/gpu.md": "quickstart",
    "docs/methods.md": "depth",
    "docs/migrating.md": "{'x': ",
    "docs/models.md": "predictions.csv",
    "docs/notebooks.md": "quickstart",
    "docs/plugins.md": "jitter:Jitter",
    "docs/predictions.md": "p_basic",
    "docs/reports.md": "ans-grid.html",
    "docs/resources.md": "parallel",
    "docs/scripts.md": "val_loss=",
    "docs/search.md": "pruned",
    "docs/service.md": "waiting",
    "docs/storage.md": "quickstart",
    "docs/study-file.md": "mine",
    "docs/trackers.md": "Logging to tensorboard",
    "docs/versus.md": "Dropout",
    "docs/trainers.md": "{'lr': ",
    "docs/versus-intervals.md": "Against no regulariser",
}
WHOLE = ("README.md", "docs/tutorial.md")
# These prepare the machine, or never return. Each ans-tune command among them has tests of its own.
NOT_RUN = ("make ", "pip ", "ray ", "export ", "ans-tune doctor", "ans-tune serve-model")
# These are added to a command. `run` is shrunk in the function, which the command calls.
SHRUNK = {
    "run": ["--port", "0"],
    "versus": [
        "--trials",
        "1",
        "--repeats",
        "2",
        "--seeds",
        "1",
        "--limit",
        "100",
        "--no-maps",
        "--set",
        "epochs=1",
        "--set",
        "width=8",
    ],
    "resume": ["--trials", "6"],
    "confirm": ["--top", "1", "--seeds", "2"],
}


@pytest.fixture
def shell(workers, tmp_path, monkeypatch):
    workers.work = None
    shorten_auto(monkeypatch, trials=2)
    monkeypatch.setenv("ANS_TUNE_DATA", str(tmp_path / "cache"))
    run = ans_tune.run

    @functools.wraps(run)
    def short_run(study, **options):
        is_preset = isinstance(study, str) and study in ans_tune.presets()
        overrides = {"epochs": 4} | ({"limit": 200} if is_preset else {}) | (options.get("overrides") or {})
        return run(study, **options | {"trials": 4, "overrides": overrides})

    monkeypatch.setattr(ans_tune, "run", short_run)

    def shell(words):
        match words:
            case ["python", "-c", code]:
                exec(code, {})
            case ["python", script]:
                runpy.run_path(str(ROOT / script), run_name="__main__")
            case ["ans-tune", "serve"]:
                site = stack.enter_context(running_site(tmp_path))
                monkeypatch.setenv("ANS_TUNE_SERVER", site.url)
                monkeypatch.setenv("ANS_TUNE_TOKEN", site.token)
            case ["ans-tune", name, *arguments]:
                result = CliRunner().invoke(
                    app, [name, *arguments, *SHRUNK.get(name, ())], catch_exceptions=False
                )
                assert result.exit_code == 0, result.output
                print(result.output)
            case _:
                pytest.fail(f"{words} is neither run nor listed in NOT_RUN")

    with contextlib.ExitStack() as stack:
        yield shell
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.mark.parametrize("page", PRINTS)
def test_the_opening_example_runs(page, shell, capsys):
    example = list(blocks(ROOT / page, opening=page not in WHOLE))
    assert example
    for language, text in example:
        if saved := re.match(r"# (\w+\.\w+)\n", text):
            Path(saved[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, {"__name__": "__main__"})
        elif language == "sh":
            for words in commands(text):
                if not " ".join(words).startswith(NOT_RUN):
                    shell(words)
    assert PRINTS[page] in capsys.readouterr().out


def test_every_page_for_users_opens_with_an_example_that_is_run():
    others = {"api", "architecture", "contributing", "glossary", "performance", "results"}
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md") if page.stem not in others}
    assert pages <= PRINTS.keys()
