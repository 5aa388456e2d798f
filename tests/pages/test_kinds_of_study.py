"""Every page of studies that the browser's tests do not have, without a browser."""

import httpx
from rig.site import running_dashboard

import ans_tune


def pages_of(storage, name):
    """The study's own page, once the list, its figures and each trial have answered too."""
    with (
        running_dashboard(storage) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=120) as http,
    ):
        for trial in ans_tune.trials(name):
            http.get("/trial", params={"name": name, "number": trial.number}).raise_for_status()
        answers = [http.get(path, params={"name": name}) for path in ("/", "/study/figures", "/study")]
        return [answer.raise_for_status().text for answer in answers][-1]


def score(trial):
    return trial.params["x"] + trial.seed % 7 / 100


def test_a_confirmed_function_has_its_pages(workers, sqlite):
    name = "a/../ü #1 50%"
    ans_tune.run({"name": name, "function": score, "objectives": {"f": "maximize"}, "space": {"x": [1, 2]}})
    ans_tune.confirm(name, seeds=2)
    assert "Confirmed on fresh seeds" in pages_of(sqlite, name)


def test_a_confirmed_network_has_its_pages(workers, sqlite):
    workers.work = None
    study = {"name": "s", "data": "digits", "trials": 1, "epochs": 1, "space": {"width": 8}}
    ans_tune.run(study, overrides={"limit": 200})
    ans_tune.confirm("s", top=1, seeds=2)
    assert "Confirmed on fresh seeds" in pages_of(sqlite, "s")
