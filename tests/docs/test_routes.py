"""The server answers in the shapes that its OpenAPI document promises, on the routes that the manual lists."""

import io
import json
import re
import zipfile

import jsonschema
import pytest
from rig.manual import ROOT, code_spans
from rig.site import running_site


@pytest.fixture
def site(sqlite, tmp_path):
    with running_site(tmp_path) as site:
        site.http.base_url = f"{site.url}api/v1"
        yield site


def test_the_manual_lists_the_routes_that_there_are(site):
    served = {path.removeprefix("/api/v1") for path in site.http.get("/openapi.json").json()["paths"]}
    spans = (re.fullmatch(r"(?:[A-Z]+ )?(/[^?]*).*", span) for span in code_spans(ROOT / "docs/service.md"))
    listed = {span[1].replace("NAME", "{name}") for span in spans if span}
    assert listed - {"/api/v1", "/openapi.json"} == served - {"/openapi.json"}


def test_a_submitted_study_is_answered_for_in_the_promised_shapes(site):
    described = site.http.get("/openapi.json").json()

    def ask(method, path, **content):
        answer = site.http.request(method, path.format(name="new"), **content)
        promised = described["paths"][f"/api/v1{path}"][method]["responses"][str(answer.status_code)][
            "content"
        ]
        schema = promised[answer.headers["content-type"].partition(";")[0]].get("schema", {})
        if "json" in answer.headers["content-type"]:
            jsonschema.validate(answer.json(), schema | {"components": described["components"]})
        return answer

    study = {"name": "new", "data": {"name": "digits", "limit": 100}, "epochs": 1, "space": {"width": 8}}
    accepted = ask("post", "/studies", files={"study": json.dumps(study).encode()}, data={"trials": 1}).json()
    assert (accepted["status"]["state"], accepted["status"]["place"]) == ("waiting", 1)
    assert ask("post", "/studies/{name}/stop").json()["state"] == "stopped"
    assert ask("post", "/studies/{name}/resume", json={"trials": None, "overrides": {}}).json()["place"] == 1
    site.drive("new", None)
    assert ask("get", "/studies/{name}").json()["best"]["number"] == 0
    assert len(ask("get", "/studies/{name}/trials").json()[0]["curve"]) == 1
    assert "model.json" in zipfile.ZipFile(io.BytesIO(ask("get", "/studies/{name}/model").content)).namelist()
    missing = site.http.get("/studies/nothing")
    assert missing.status_code == 404 and isinstance(missing.json()["detail"], str)
