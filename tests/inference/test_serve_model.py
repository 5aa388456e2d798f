import functools
import gzip
import io
import json
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from rig.browser import watched_page
from rig.command import wait_for
from rig.stand_ins import Workers
from starlette.testclient import TestClient

import ans_tune
from ans_tune.reports.sockets import address_of, listen
from ans_tune.server.http.guard import Guard
from ans_tune.server.model.guard import model_policy
from ans_tune.server.model.routes import build_app
from ans_tune.server.pages.local_server import serving

RELEASE = Path(__file__).parents[1] / "fixtures/release-0.1.0"
TOKEN = "made-up-for-this-test"
HOSTILE = "<img src=x onerror=alert(1)>"


def http_for(model, token="", most_bytes=10**6, against=None):
    return TestClient(
        Guard(build_app(model, against=against), model_policy(token, "127.0.0.1", most_bytes)),
        base_url="http://localhost",
    )


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": random.integers(18, 80, 300), HOSTILE: random.choice(["north", "côte"], 300)}
    )
    table["joined"] = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 999, 300), "D")
    ).astype(str)
    return table.assign(buys=table["age"] + random.normal(0, 9, 300) > 50)


@pytest.fixture(scope="module")
def model(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    rows.to_csv(folder / "t.csv", index=False)
    study = {"name": "s", "data": {"path": str(folder / "t.csv"), "target": "buys"}, "trials": 1, "epochs": 2}
    with Workers(work=None).in_place_of_ray():
        ans_tune.run(study | {"space": {"width": 8}}, storage=f"sqlite:///{folder}/s.db")
    return ans_tune.export("s", folder / "model", storage=f"sqlite:///{folder}/s.db")


def test_records_and_files_get_the_rows_of_predict(model, rows):
    new, options = rows[:5].assign(id=list("abcde")), {"interval": 0.8, "threshold": 0.3, "keep": "id"}
    expected, http = model.predict(new, **options), http_for(model)
    text = new.to_csv(index=False)
    for body in (
        {"json": new.to_dict("records")},
        {"json": new.rename(columns={"age": " AGE"}).to_dict("records")},
        {"files": {"data": ("new.csv", text)}},
        {"files": {"file": ("../new.parquet", new.to_parquet())}},
        {"content": text, "headers": {"content-type": "text/csv; charset=utf-8"}},
    ):
        pd.testing.assert_frame_equal(
            pd.DataFrame(http.post("/predict", params=options, **body).json()), expected
        )
    as_text = http.post("/predict", json=new.to_dict("records"), headers={"accept": "text/csv"}).text
    assert list(pd.read_csv(io.StringIO(as_text))) == ["prediction", "p_False", "p_True"]
    assert http.post("/predict", json=[]).json() == []
    empty = http.post("/predict", json=new.to_dict("records")[0] | {"age": None})
    assert (len(empty.json()), json.loads(empty.headers["x-notes"])) == (1, ["Empty in every row: 'age'."])


def test_bad_rows_get_a_422_that_names_the_column(model, rows):
    good, http = rows[:1].to_dict("records")[0], http_for(model)
    without_age = {name: cell for name, cell in good.items() if name != "age"}
    for bad, column in (
        (without_age, "age"),
        (good | {"age": "old"}, "age"),
        (good | {"joined": "x"}, "joined"),
    ):
        for records in ([bad], [good, good, bad]):
            answer = http.post("/predict", json=records)
            assert (answer.status_code, f"'{column}'" in answer.json()["detail"]) == (422, True)
    assert "'age'" in http.post("/predict", json=[good | {"age": [1]}]).json()["detail"]
    assert "?unreadable=empty" in http.post("/predict", json=[good | {"age": "old"}]).json()["detail"]
    imputed = http.post("/predict?unreadable=empty", json=[good | {"age": "old"}])
    assert imputed.json() == http.post("/predict", json=[good | {"age": None}]).json()
    lacking = http.post("/predict", files={"data": ("new.csv", rows.drop(columns="age").to_csv())})
    assert lacking.json()["detail"] == "new.csv lacks the column 'age'."
    for body in (b"", b"[1]", b'"/etc/hostname.csv"', b"[" * 5000, b'[{"age": "\\ud800"}]', b"\xff"):
        assert http.post("/predict", content=body).status_code == 422
    for query in ("interval=2", "interval=wide", "threshold=nan", "keep=nothing"):
        assert http.post(f"/predict?{query}", json=[good]).status_code == 422


def test_images_and_arrays_get_the_rows_of_predict(tmp_path):
    with zipfile.ZipFile(RELEASE / "photos.zip") as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")][:2]
        files = [
            ("data", (f"{index}{Path(name).suffix}", archive.read(name))) for index, name in enumerate(names)
        ]
    for _, (name, content) in files:
        (tmp_path / name).write_bytes(content)
    http = http_for(model := ans_tune.load(RELEASE / "photos-model"))
    assert http.post("/predict", files=files).json() == model.predict(tmp_path).to_dict("records")
    pixels = model.encode(tmp_path)
    assert http.post("/predict", json=pixels.tolist()).json() == model.predict(pixels).to_dict("records")
    for body in ([[1, 2], [3]], [[1, 2]], "a.png", [["x"]], {}, None):
        assert http.post("/predict", content=json.dumps(body)).status_code == 422


def test_a_large_request_is_refused_with_or_without_a_length(model):
    http = http_for(model, most_bytes=100)
    for body in (b" " * 101, iter([b" " * 60] * 2)):
        assert http.post("/predict", content=body).status_code == 413


def test_the_limit_applies_to_the_unpacked_size(model, rows):
    http, text = http_for(model, most_bytes=len(rows.to_csv()) - 1), rows.to_csv().encode()
    assert http.post("/predict", files={"data": ("t.csv.gz", gzip.compress(text))}).status_code == 413
    fewer = gzip.compress(rows[:200].to_csv().encode())
    assert len(http.post("/predict", files={"data": ("t.csv.gz", fewer)}).json()) == 200


def test_a_number_that_json_lacks_is_no_empty_cell(model, rows):
    good, http = rows[:1].to_dict("records")[0], http_for(model)
    for number in ("Infinity", "-Infinity", "NaN", "1e999"):
        answer = http.post("/predict", content=json.dumps([good, good | {"age": "?"}]).replace('"?"', number))
        assert (answer.status_code, "item 2, 'age'" in answer.json()["detail"]) == (422, True)


def test_a_form_takes_more_than_a_thousand_images():
    Image.new("RGB", (1, 1)).save(image := io.BytesIO(), "png")
    names = [f"{index:04}.png" for index in range(1001)]
    http = http_for(ans_tune.load(RELEASE / "photos-model"))
    answer = http.post("/predict", files=[("data", (name, image.getvalue())) for name in names])
    assert [row["file"] for row in answer.json()] == names


def test_a_small_request_is_answered_while_a_large_one_is_worked_on(model, rows):
    begun, may_end, many = threading.Event(), threading.Event(), pd.concat([rows] * 20)

    def held(data, **options):
        begun.set()
        assert may_end.wait(60)
        return model.predict(data, **options)

    app = Guard(build_app(model, SimpleNamespace(predict=held)), model_policy("", "127.0.0.1", 10**6))
    with listen("127.0.0.1", 0) as listener, serving(app, listener), ThreadPoolExecutor() as pool:
        post = functools.partial(httpx.post, f"{address_of(listener)}predict", trust_env=False, timeout=60)
        large = pool.submit(post, files={"data": ("t.csv.gz", gzip.compress(many.to_csv().encode()))})
        assert begun.wait(60)
        assert len(post(json=rows[:1].to_dict("records")).json()) == 1
        may_end.set()
        assert [row["prediction"] for row in large.result().json()] == list(model.predict(many)["prediction"])


def test_only_loopback_names_do_without_a_token(model, monkeypatch):
    open_, guarded, elsewhere = http_for(model), http_for(model, TOKEN), {"host": "rebound.example"}
    assert open_.get("/openapi.json", headers=elsewhere).status_code == 403
    assert open_.post("/predict", json=[], headers={"origin": "http://other.example"}).status_code == 403
    assert guarded.get("/health").status_code == guarded.get("/", auth=("", TOKEN)).status_code == 200
    for offered, status in (("", 401), (f"Bearer {TOKEN}x", 401), (f"Bearer {TOKEN}", 200)):
        assert (
            guarded.post("/predict", json=[], headers=elsewhere | {"authorization": offered}).status_code
            == status
        )
    monkeypatch.setenv("ANS_TUNE_TOKEN", TOKEN)
    monkeypatch.setattr("ans_tune.server.model.server.is_loopback", lambda _: False)
    with pytest.raises(ans_tune.InputError, match=r"needs a token\. Set ANS_TUNE_MODEL_TOKEN"):
        ans_tune.serve_model(model.folder, port=0)


def test_the_page_shows_the_columns_as_text_and_its_example_works(model, chromium):
    schemas = http_for(model).get("/openapi.json").json()["components"]["schemas"]
    assert schemas["Input"]["required"] == ["age", HOSTILE, "joined"]
    with (
        listen("127.0.0.1", 0) as listener,
        serving(build_app(model), listener),
        watched_page(chromium, address_of(listener)) as page,
    ):
        page.goto(address_of(listener))
        assert page.locator("td code").nth(1).text_content() == HOSTILE
        page.fill("[name=interval]", "0.8")
        page.click("#predict button")
        page.wait_for_selector("#answer:has-text('\"set\"')")


def test_the_command_serves_until_it_is_stopped(model, rows, command, monkeypatch):
    monkeypatch.setenv("ANS_TUNE_TOKEN", TOKEN)
    server = command.start("serve-model", model.folder, "--port", 0)
    url = wait_for(lambda: next((word for word in server.out.split() if "://" in word), None), "its address")
    answer = httpx.post(f"{url}predict", json=rows[:2].to_dict("records"), trust_env=False, timeout=60)
    assert answer.json()[1]["p_True"] == pytest.approx(model.predict(rows[:2])["p_True"][1])
    server.send_signal(signal.SIGTERM)
    assert "Traceback" not in server.finish(143).err


def test_decisions_and_evaluations_are_those_of_python(model, rows):
    http = http_for(model, against=model)
    new, options = rows.assign(age=[400, *rows["age"][1:]]), {"abstain": 0.7, "unfamiliar": True}
    answer, notes = http.post("/predict", params=options, json=new.to_dict("records")), []
    pd.testing.assert_frame_equal(
        pd.DataFrame(answer.json()), model.predict(new, **options, on_note=notes.append)
    )
    assert json.loads(answer.headers["X-Notes"]) == notes
    assert "row 1 by 'age'" in notes[0]
    options = {"by": HOSTILE, "threshold": 0.3, "cost": "fn=5,fp=1"}
    for body in ({"json": new.to_dict("records")}, {"files": {"data": ("new.csv", new.to_csv(index=False))}}):
        answer = http.post("/evaluate", params=options | {"against": True}, **body)
        assert answer.json() == model.evaluate(new, **options, against=model).to_dict()
    unlabelled = http.post("/evaluate", json=new.drop(columns="buys").to_dict("records")).json()
    assert (unlabelled["unlabelled"], "--" in " ".join(unlabelled["notes"])) == (300, False)
    assert (
        http.post("/predict?abstain=5", json=new.to_dict("records"))
        .json()["detail"]
        .startswith("?abstain is a")
    )
    assert http.post("/evaluate", json=[]).status_code == 422
    assert "without another model" in http_for(model).post("/evaluate?against=true", json=[]).json()["detail"]
    routes = http.get("/openapi.json").json()["paths"]
    assert [
        {one["name"] for one in routes[name]["post"]["parameters"]} for name in ("/predict", "/evaluate")
    ] == [
        {"interval", "abstain", "unfamiliar", "keep", "threshold", "unreadable"},
        {"target", "by", "cost", "against", "threshold", "unreadable"},
    ]


def test_the_page_has_one_input_and_shows_only_the_latest_answer(model, rows, chromium, tmp_path):
    rows[:3].to_csv(file := tmp_path / "three.csv", index=False)
    with (
        listen("127.0.0.1", 0) as listener,
        serving(Guard(build_app(model), model_policy("", "127.0.0.1", 10**6)), listener),
        watched_page(chromium, address_of(listener)) as page,
    ):

        def shown(route, key):
            page.click(f"#{route} button")
            return json.loads(
                page.wait_for_selector(f"#answer:has-text('{key}')").text_content().removeprefix("200")
            )

        page.goto(address_of(listener))
        page.set_input_files("#files", file)
        assert (page.is_visible("#rows"), page.text_content("#attached span")) == (False, "three.csv")
        assert shown("evaluate", "scores")["rows"] == 3

        page.route("**/predict*", lambda route: None)  # This request is never answered.
        with page.expect_request("**/predict*"):
            page.click("#predict button")
        with page.expect_event("requestfailed"):
            page.click("#clear")
        page.unroute("**/predict*")
        assert (page.is_visible("#rows"), page.text_content("#answer")) == (True, "")
        page.check("[name=unfamiliar]")
        assert len(shown("predict", "unfamiliar")) == 1
