"""Seeded histories of each kind of study on a server. After every step all views agree.

Every step also exports the model, which must be the described one.
ANS_TUNE_TEST_HISTORIES sets how many histories each kind gets.
"""

import contextlib
import html
import io
import json
import os
import random
import re
import sys
import zipfile
from unittest.mock import patch

import pytest
from rig.printed import printed_json
from rig.samples import customers
from rig.site import running_site
from rig.stand_ins import Workers, shorten_auto
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.errors import InputError
from ans_tune.records import Pruning
from ans_tune.reports.figures.study import StudyFigures
from ans_tune.reports.findings.endings import pruning_in_brief, why_pruned
from ans_tune.server.http.recent import RecentAnswers
from ans_tune.store import queue
from ans_tune.store.recorder import Recorder
from ans_tune.store.tables import studies

# Any of the first may come before the study has a result. All other steps come after that, in a random order.
EARLY, LATE = ["stop", "kill", "resume", "rename"], ["extend", "confirm", "fill"]
COMMAND = "sh train.sh {x} {y} {folder}"
SCRIPT = 'echo $1 > "$3/kept"; for epoch in 1 2 3; do echo "score=0.$1$2$epoch"; done'
FUNCTION = """
def train(trial):
    (trial.folder / "kept").write_text("state")
    for epoch in trial.epochs():
        trial.report(score=trial.params["x"] + trial.params["y"] / 10 + epoch / 100 + trial.seed % 7 / 1000)
"""
PRUNED = {"epochs": 3, "pruning": {"first_epoch": 1, "factor": 2}, "search": "random", "trials": 4}
TINY = {"method": ["none", "dropout"], "dropout.rate": 0.1, "layers": 1, "lr": [0.003, 0.03], "width": [4, 8]}
OWN = PRUNED | {"objectives": {"score": "maximize"}, "space": {"x": [1, 2, 3], "y": [1, 2, 3]}}
# By kind: its study file, and the axes of its map.
KINDS = {
    "built-in": (PRUNED | {"space": TINY}, ("lr", "width")),
    "grid": ({"epochs": 1, "search": "grid", "trials": 6, "space": TINY | {"seed": [0, 1]}}, ("lr", "width")),
    "function": (OWN | {"function": "history_code:train"}, ("x", "y")),
    "command": (OWN | {"command": COMMAND}, ("x", "y")),
    "versus": (
        {"epochs": 1, "space": {"layers": 1, "width": 4, "lr": [0.003, 0.03]}}
        | {"versus": {"methods": ["none", "dropout"], "trials": 1, "repeats": 2, "seeds": 1}},
        ("lr", "method"),
    ),
    "auto": (None, ("lr", "method")),
}


class Ended(KeyboardInterrupt):
    pass


def text_of(page, element):
    """Of the element with this id. None holds another of its own tag."""
    found = re.search(rf'<(\w+) [^<>]*?\bid="{element}".*?</\1>', page, re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", found[0])).split()) if found else ""


class History:
    """Each step is tried whatever the state. One that is refused must leave the views in agreement too."""

    def __init__(self, site, kind, generator):
        self.site, self.kind, self.random, self.name = site, kind, generator, "first"
        self.storage, self.confirmed = site.database.full_url, None
        study, self.axes = KINDS[kind]
        files = {"data": ("t.csv", customers(80)[["age", "region", "plan"]].to_csv(index=False))}
        if not study:
            options = {"name": self.name, "time": "10m", "target": "plan"}
            site.http.post("/api/v1/auto", data=options, files=files).raise_for_status()
            return
        own = "objectives" in study
        study = (
            study | {"name": self.name, "seed": generator.randrange(100)} | ({} if own else {"data": "t.csv"})
        )
        files = {"study": ("s.yaml", json.dumps(study))} | ({} if own else files)
        assert (answer := site.http.post("/api/v1/studies", files=files)).is_success, answer.text

    def post(self, verb, **body):
        answer = self.site.http.post(f"/api/v1/studies/{self.name}/{verb}", json=body)
        assert answer.status_code < 500, answer.text
        return answer.is_success

    def drive(self, reports=None):
        """As the supervisor would: it also takes up a study whose driver has died. Says whether it was cut short."""
        queued = queue.read_queue(self.site.database)[self.name]
        queue.move(self.site.database, queued, "running", "waiting")
        left = iter(range(reports or 0, -1, -1))

        def count():
            if reports and next(left, None) == 0:
                raise Ended

        try:
            if queued.state in queue.ACTIVE:
                self.site.drive(self.name, None, count)
        except Ended:
            return True
        return False

    def run(self):
        self.resume()
        self.drive()
        assert self.status()["state"] == "finished"

    def stop(self):
        self.drive(self.random.randint(1, 6))
        assert self.post("stop")

    def kill(self):
        """The driver never signs off, and the queue does not hear of it."""
        dead = studies.update().values(lease_renewed=1e9)
        self.resume() if self.status()["state"] == "stopped" else self.extend()
        with patch.object(Recorder, "_sign_off", lambda _, connection: connection.execute(dead)):
            was_killed = self.drive(self.random.randint(1, 3))
        if not was_killed:
            self.site.database.write(lambda connection: connection.execute(dead.values(lease_token=None)))
        assert self.status()["lost"] == was_killed

    def resume(self):
        self.post("resume")

    def extend(self):
        self.post(
            "resume", **({"time": "10m"} if self.kind == "auto" else {"trials": self.status()["budget"] + 2})
        )

    def confirm(self):
        with contextlib.suppress(InputError), Workers(work=None).in_place_of_ray():
            self.confirmed = ans_tune.confirm(self.name, top=1, seeds=2, storage=self.storage)
            assert self.status()["verdict"] == self.confirmed.verdict

    def fill(self):
        with contextlib.suppress(InputError), Workers(work=None).in_place_of_ray():
            ans_tune.heatmap(self.name, *self.axes, fill=True, seeds=1, storage=self.storage)

    def rename(self):
        if self.post("rename", name=f"{self.name}-again"):
            self.name += "-again"

    def status(self):
        return printed_json("status", self.name, "--json", "--storage", self.storage)

    def printed(self, *command):
        return CliRunner().invoke(app, [*command, "--storage", self.storage], catch_exceptions=False).stdout

    def page(self, path, **query):
        return self.site.http.get(path, params={"name": self.name} | query).raise_for_status().text

    def check(self):
        status, said = self.status(), self.printed("status", self.name)
        served = self.site.http.get(f"/api/v1/studies/{self.name}").json()
        for key in status.keys() - {"best", "front"}:
            assert served[key] == status[key], key
        has_begun = bool(status["objectives"])
        pages = [self.page("/study"), *([self.page("/study/report")] if has_begun else [])]
        self.check_progress(status, said, pages)
        if has_begun:
            self.check_results(status, said, pages)
            self.check_a_pruning()
            self.check_model(status, pages)

    def check_progress(self, status, said, pages):
        state = f"waiting at place {status['place']}" if status["place"] else status["state"]
        tried = sum(status["counts"][one] for one in ("COMPLETE", "PRUNED", "FAIL")) + status["resting"]
        progress = f"{tried} of {status['budget']} trial" if status["budget"] else "no trials yet"
        progress = f"{tried} trial" if status["time"] else progress
        views = [said.partition("\n")[0], text_of(pages[0], "head"), text_of(self.page("/"), "studies")]
        if pages[1:] and self.kind != "versus":
            views.append(text_of(pages[1], "progress").lower())
        for view in views:
            assert state in view and progress in view, (status, view)
            assert ("driver lost" in view) == (status["lost"] and state == "stopped")

    def check_results(self, status, said, pages):
        best, verdict = status["best"], status["verdict"]
        number = best and str(best["number"])
        assert re.findall(r"Best, by .*: trial (\d+)", said) == [number] * bool(best)
        for page in pages:
            shown = text_of(page, "verdict")
            assert re.findall(r"[Tt]rial (\d+) is the best(?:,|:)", shown) == [number] * bool(best)
            assert not verdict or (verdict in said and " ".join(verdict.split()) in shown)
            assert ("Is it real?" in shown) == bool(verdict and best)
        assert bool(verdict) == (self.kind == "versus" or bool(self.confirmed))
        if self.confirmed and "withdrawn" not in verdict:
            # It stands only if `confirm` would now train nothing, and say the same.
            with Workers(work=None).in_place_of_ray() as workers:
                assert ans_tune.confirm(self.name, top=1, seeds=2, storage=self.storage).verdict == verdict
            assert not workers.jobs

    def check_a_pruning(self):
        trials = printed_json("trials", self.name, "--format", "json", "--storage", self.storage)
        assert all((trial["state"] == "PRUNED") == bool(trial["pruning"]) for trial in trials)
        if pruned := [trial for trial in trials if trial["pruning"]]:
            trial = self.random.choice(pruned)
            pruning = Pruning(**trial["pruning"])
            assert pruning_in_brief(pruning) in self.printed("trials", self.name)
            assert why_pruned(pruning) in text_of(self.page("/trial", number=trial["number"]), "outcome")

    def check_model(self, status, pages):
        answer, shipped = self.site.http.get(f"/api/v1/studies/{self.name}/model"), status["model"]
        assert all(bool(text_of(page, "model")) == bool(shipped) for page in pages)
        if not (shipped or status["best"]):
            assert answer.is_client_error, answer.text
            return
        assert answer.is_success, answer.text
        files = zipfile.ZipFile(io.BytesIO(answer.content))
        model = json.loads(files.read("model.json" if "model.json" in files.namelist() else "trial.json"))
        trials = model["facts"]["trials"] if "facts" in model else [model["trial"]]
        assert (model["study"], trials) == (
            self.name,
            shipped["trials"] if shipped else [status["best"]["number"]],
        )
        if shipped:
            assert model["facts"]["assessment"]["scores"][shipped["metric"]] == shipped["score"]
            score = shipped["summary"].rpartition(": ")[2]
            assert all(f"The shipped model: {score}" in text_of(page, "model") for page in pages)


@pytest.fixture
def site(sqlite, tmp_path, monkeypatch):
    """Its answers are never a moment old, and its reports leave out the figures, which are most of their cost."""
    (tmp_path / "history_code.py").write_text(FUNCTION)
    (tmp_path / "train.sh").write_text(SCRIPT)
    shorten_auto(monkeypatch, trials=3)
    monkeypatch.setattr(RecentAnswers, "get", lambda _, key, make: make())
    for part, empty in {"front": None, "maps": [], "curves": {}, "importance": None, "shipped": {}}.items():
        monkeypatch.setattr(StudyFigures, part, empty)
    for part in ("confirmed", "layers"):
        monkeypatch.setattr(StudyFigures, part, lambda *_: [])
    monkeypatch.setattr("ans_tune.exporting.inspecting.inspect_trial", lambda *_: None)
    monkeypatch.setattr("ans_tune.reports.pages.templates.get_plotlyjs", str)
    with running_site(tmp_path, functions=["history_code:train"], commands=[COMMAND]) as site:
        yield site
    sys.modules.pop("history_code", None)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANS_TUNE_TEST_HISTORIES", "1"))))
@pytest.mark.parametrize("kind", KINDS)
def test_every_view_agrees_after_each_step(site, kind, seed):
    generator = random.Random(f"{kind} {seed}")
    history, early = History(site, kind, generator), generator.sample(EARLY, len(EARLY))
    steps = [*early[:2], "run", *generator.sample(early[2:] + LATE, 2 + len(LATE)), "run"]
    history.check()
    for step in steps:
        print(step)
        getattr(history, step)()
        history.check()
