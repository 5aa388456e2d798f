"""One real server, used as a team would."""

import contextlib
import io
import shutil
import socket
import tarfile

import httpx
import pandas as pd
import pytest
from rig.samples import customers, write_images
from rig.server import Server

pytestmark = pytest.mark.xdist_group("server")
SMALL = {"search": "grid", "epochs": 3, "space": {"lr": [0.01, 0.03], "width": 8, "layers": 1}}
NETWORK = (
    "import torch\ndef build(shape):\n    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Tanh())\n"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    listed = tmp_path_factory.mktemp("listed")
    options = "--max-upload", 1, "--allow-data", listed, "--allow-model", "listed_net:build"
    with contextlib.closing(Server(tmp_path_factory.mktemp("team"), *options, SHORT_AUTO="1")) as server:
        server.listed = listed
        (server.host.folder / "listed_net.py").write_text(NETWORK)
        yield server


@pytest.fixture
def untouched(server):
    def contents():
        return sorted(server.home.rglob("*")), [study["name"] for study in server.http.get("/studies").json()]

    before = contents()
    yield
    assert contents() == before


def submit(server, text, data=None):
    return server.http.post("/studies", files={"study": ("s.yaml", text)} | ({"data": data} if data else {}))


def tar_of(name, **attributes):
    content, member = io.BytesIO(), tarfile.TarInfo(name)
    for key, value in attributes.items():
        setattr(member, key, value)
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(member, io.BytesIO())
    return "d.tar", content.getvalue()


def test_every_route_but_the_health_check_needs_the_token(server, untouched):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [
        (method, path.format(name="s", trial=0)) for path, methods in paths.items() for method in methods
    ]
    routes.remove(("get", "/api/v1/health"))
    assert len(routes) == 16
    routes += [
        ("get", path)
        for path in ("/", "/dashboard", "/api/studies", "/static/bundle.js", "/api/v1/openapi.json")
    ]
    with httpx.Client(base_url=server.url) as stranger:
        for method, path in routes:
            for offer in (
                {},
                {"headers": {"Authorization": f"Bearer {server.token}x"}},
                {"auth": (server.token, "x")},
            ):
                assert stranger.request(method, path, **offer).status_code == 401, path
        assert stranger.get("/api/v1/health").json() == {"status": "ok"}
        browser = {"auth": ("anyone", server.token)}
        assert "Optuna Dashboard" in stranger.get("/dashboard", **browser).text
        assert stranger.post("/api/v1/studies/s/stop", **browser).status_code == 403
    assert server.http.delete(f"{server.url}/api/studies/1").status_code == 403
    assert "refused the token" in server.client("status", expected=2, ANS_TUNE_TOKEN="wrong").err
    assert (server.home / "token").stat().st_mode & 0o777 == 0o600
    assert server.token not in server.process.out + server.process.err


@pytest.mark.parametrize(("layers", "cause"), [(256, "on any machine"), (80, "The machine has")])
def test_a_network_that_cannot_fit_is_refused(server, untouched, layers, cause):
    answer = submit(server, f"{{name: huge, data: synthetic, space: {{width: 16384, layers: {layers}}}}}")
    assert answer.is_client_error and cause in answer.text


def test_a_csv_goes_to_auto_and_its_model_predicts_locally(server):
    laptop, table = server.client, customers()
    table.to_csv(laptop.folder / "customers.csv", index=False)
    followed = laptop("auto", "customers.csv", "--target", "plan", "--time", "30s")
    assert "customers: " in followed.err and "customers-model: " in followed.out
    assert "identifiers or free text: 'id'" in followed.err
    assert str(server.home) not in (laptop.folder / "customers-model/study.yaml").read_text()
    predicted = pd.read_csv(io.StringIO(laptop("predict", "customers-model", "customers.csv").out))
    assert (predicted["prediction"] == table["plan"]).mean() > 0.8

    made, fetched = (laptop.folder / name / "weights.safetensors" for name in ("customers-model", "again"))
    laptop("export", "customers", "-o", "again")
    assert made.read_bytes() == fetched.read_bytes()
    assert server.status("customers")["state"] == "finished"


def test_a_study_with_its_images_gives_the_same_output_as_locally(server):
    laptop, name = server.client, "<b> ü?#%2F"
    write_images(laptop.folder / "photos")
    study = laptop.write("photos", data="photos", **SMALL)
    assert "finished, 2 of 2" in laptop("submit", study, "--name", name, "--wait").out
    shutil.rmtree(next((server.home / "uploads").glob("*/photos")).parent)
    assert "finished, 2 of 2" in laptop("submit", study, "--name", name).out
    assert "different study" in laptop("submit", study, "--name", name, "--set", "epochs=4", expected=2).err
    for line in (["status", name], ["trials", name, "--format", "json"]):
        assert laptop(*line).out == server.host(*line).out
    assert "Reliability before scaling" in (laptop.folder / laptop("report", name).out.strip()).read_text()
    assert "second: trial 1" in laptop("export", name, "--trial", 1, "-o", "second").out


def test_listed_data_and_code_run_and_a_failed_study_says_why(server):
    customers().to_csv(server.listed / "t.csv", index=False)
    text = f"{{name: listed, data: {server.listed}/t.csv, model: 'listed_net:build', epochs: 1, space: {{lr: 1e200}}}}"
    assert submit(server, text).status_code == 200
    ended = server.wait_for_end("listed")
    assert ended["state"] == "failed" and "Every trial has failed" in ended["error"]
    customers()[:200].to_csv(server.listed / "t.csv", index=False)
    assert "other data" in submit(server, text).json()["detail"]


def test_a_study_that_ended_before_it_began_can_be_corrected(server):
    text = "{name: mended, data: digits, trials: 1, epochs: 1, gpus_per_worker: %d}"
    for gpus, state in ((1, "failed"), (0, "finished")):
        assert submit(server, text % gpus).status_code == 200
        assert server.wait_for_end("mended")["state"] == state
    assert "no such route" in server.http.put("/studies/mended").json()["detail"]


def test_an_invalid_study_is_refused_as_check_refuses_it(server, untouched):
    laptop = server.client
    customers().to_csv(laptop.folder / "t.csv", index=False)
    for keys in ({"epocs": 3}, {"data": {"path": "t.csv", "target": "plam"}}):
        study = laptop.write("wrong", **keys)
        assert laptop("submit", study, expected=2).err == laptop("check", study, expected=2).err
    assert submit(server, "data: digits\nepocs: 3").json()["detail"].startswith("study.yaml, line 2")


def test_a_study_reaches_no_path_and_no_code_that_is_not_listed(server, untouched):
    customers().to_csv(private := server.host.folder / "private.csv", index=False)
    (server.listed / "link.csv").symlink_to(private)
    (server.listed / "other.py").write_text(NETWORK)
    for path in (private, "../../../private.csv", server.listed / "link.csv", server.home / "uploads"):
        assert "--allow-data" in submit(server, f"data: {path}").json()["detail"]
        assert "--allow-data" in server.http.post("/auto", data={"source": str(path)}).json()["detail"]
    unlisted = f"{{data: digits, model: 'other:build', model_folder: {server.listed}}}"
    assert "--allow-model" in submit(server, unlisted).json()["detail"]
    assert "no slash" in submit(server, "{name: ../x, data: digits}").json()["detail"]
    moved = server.http.post("/studies/s/resume", json={"overrides": {"data.path": str(private)}})
    assert "cannot be changed" in moved.json()["detail"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (tar_of("../../outside.csv"), "not allowed"),
        (tar_of("d/train.csv", type=tarfile.SYMTYPE, linkname="../../../token"), "no plain file"),
        (("d.tar", b"not a tar file" * 100), "damaged or compressed"),
        (("..", b"a,b"), "not allowed"),
    ],
    ids=["parent", "link", "damaged", "dots"],
)
def test_an_upload_stays_in_its_folder(server, untouched, data, words):
    refused = submit(server, "data: d", data)
    assert refused.status_code == 400 and words in refused.json()["detail"]


def test_a_large_upload_is_refused_before_its_body_and_a_broken_one_leaves_nothing(server, untouched):
    def begin(length):
        connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
        lines = [
            *("POST /api/v1/auto HTTP/1.1", "Host: localhost", f"Authorization: Bearer {server.token}"),
            *("Content-Type: multipart/form-data; boundary=b", f"Content-Length: {length}", ""),
            *("--b", 'Content-Disposition: form-data; name="data"; filename="t.csv"', "", "a,b\n1,2"),
        ]
        connection.sendall("\r\n".join(lines).encode())
        return connection

    with begin(10**6 + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    begin(10**6).close()
    (server.client.folder / "big.csv").write_text("a,b\n" * 300_000)
    assert "--max-upload" in server.client("auto", "big.csv", expected=2).err
    assert "Traceback" not in server.process.err


def test_a_second_server_and_wrong_addresses_are_refused(server):
    assert "Another server" in server.host("serve", "--port", 0, expected=2).err
    assert "Cannot reach" in server.client("status", "--server", "http://127.0.0.1:1", expected=2).err
    refused = server.client("status", "--server", "http://me:hunter2@127.0.0.1:1", expected=2).err
    assert "ANS_TUNE_TOKEN" in refused and "hunter2" not in refused
    assert "--workers" in server.client("resume", "s", "--workers", 1, expected=2).err
    assert server.http.get("/studies/nothing").status_code == 404
