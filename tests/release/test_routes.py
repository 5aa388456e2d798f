"""Programs that were written against a release's REST routes keep working."""

import io
import json
import zipfile

import jsonschema
import pytest
from rig.interface import assert_holds
from rig.site import running_site


@pytest.fixture
def site(released, tmp_path):
    with running_site(tmp_path) as site:
        site.http.base_url = f"{site.url}api/v1"
        yield site


def inputs_of(description, operation):
    """By where it goes and its name, whether each input is required."""
    inputs = {(one["in"], one["name"]): one["required"] for one in operation.get("parameters", [])}
    for kind, body in operation.get("requestBody", {}).get("content", {}).items():
        reference = body["schema"].get("anyOf", [body["schema"]])[0]["$ref"]
        schema = description["components"]["schemas"][reference.rpartition("/")[2]]
        inputs |= {(kind, name): name in schema.get("required", []) for name in schema["properties"]}
    return inputs


def test_every_released_route_takes_what_it_took_and_answers_what_it_answered(released, site):
    then, now = released("routes")["openapi"], site.http.get("/openapi.json").json()
    for path, operations in then["paths"].items():
        for method, operation in operations.items():
            old, new = inputs_of(then, operation), inputs_of(now, now["paths"][path][method])
            assert old.keys() <= new.keys(), path
            assert all(old.get(key) for key, required in new.items() if required), path
    for call, answer in released("routes")["answers"].items():
        assert_holds(site.http.request(*call.split()).json(), answer, call)


def test_a_submitted_study_is_answered_for_in_the_released_shapes(released, site):
    described = released("routes")["openapi"]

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
