"""A token reaches another machine only over TLS, unless its owner says otherwise."""

import os
import socket
import ssl

import httpx
import pytest
import typer
from rig.proxy import make_certificate
from rig.site import running_site
from starlette.responses import RedirectResponse
from typer.testing import CliRunner

import ans_tune
from ans_tune.cli.commands import app
from ans_tune.client import Client
from ans_tune.reports.sockets import address_of, listen
from ans_tune.server.http.web_server import read_certificate
from ans_tune.server.pages.local_server import serving


@pytest.fixture(autouse=True)
def token(sqlite, monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    for variable in ("SSL_CERT_FILE", "ANS_TUNE_DASHBOARD_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("ANS_TUNE_PLAIN_HTTP", "0")
    monkeypatch.setenv("ANS_TUNE_TOKEN", "made-up-for-this-test")


class ConnectingError(Exception):
    pass


@pytest.fixture
def no_connection(monkeypatch):
    def stop(_):
        raise ConnectingError

    monkeypatch.setattr(Client, "_connect", stop)


@pytest.mark.parametrize(
    "host", ["tune.invalid", "192.0.2.1", "[2001:db8::1]", "localhost.invalid", "127.0.0.1.invalid"]
)
def test_plain_http_to_another_machine_is_refused_before_connecting(no_connection, monkeypatch, host):
    with pytest.raises(ans_tune.InputError, match="--plain-http"):
        ans_tune.status(server=f"HTTP://{host}:8080")
    for address in (f"https://{host}", "http://LOCALHOST:1", "http://[::1]:1", "http://127.0.0.2:1"):
        with pytest.raises(ConnectingError):
            ans_tune.status(server=address)
    monkeypatch.setenv("ANS_TUNE_PLAIN_HTTP", "1")
    with pytest.raises(ConnectingError):
        ans_tune.status(server=f"http://{host}:8080")


def test_every_command_with_a_server_takes_plain_http(no_connection):
    for name, command in typer.main.get_command(app).commands.items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert ("--server" in flags) == ("--plain-http" in flags), name
    line = ["status", "--server", "http://tune.invalid"]
    assert isinstance(CliRunner().invoke(app, [*line, "--plain-http"]).exception, ConnectingError)
    assert isinstance(CliRunner().invoke(app, line).exception, ans_tune.InputError)


def test_neither_a_proxy_nor_a_redirect_gets_the_token(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other, listen("127.0.0.1", 0) as listener:
        other.setblocking(False)
        monkeypatch.setenv("HTTP_PROXY", address_of(other))
        with (
            serving(RedirectResponse(address_of(other)), listener),
            pytest.raises(ans_tune.InputError, match="redirects to"),
        ):
            ans_tune.status(server=address_of(listener))
        with pytest.raises(BlockingIOError):
            other.accept()


def test_the_client_trusts_a_private_certificate_only_when_told_to(tmp_path, monkeypatch):
    cert, key = make_certificate(tmp_path / "tls")
    with running_site(tmp_path, certificate=read_certificate(cert, key)) as site:
        with pytest.raises(ans_tune.InputError, match="SSL_CERT_FILE"):
            ans_tune.status(server=site.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert site.url.startswith("https://") and ans_tune.status(server=site.url) == []


def test_wrong_certificate_files_are_named_before_anything_starts(tmp_path):
    (cert, key), (_, other_key) = (make_certificate(tmp_path / name) for name in "ab")
    for files, words in (
        ((None, key), "Give --tls-cert"),
        ((cert, "absent.pem"), "--tls-key absent.pem"),
        ((cert, None), "its private key"),
        ((cert, other_key), "not that of the certificate"),
    ):
        for serve in (ans_tune.serve, lambda **options: ans_tune.serve_model("model", **options)):
            with pytest.raises(ans_tune.InputError, match=words):
                serve(port=0, tls_cert=files[0], tls_key=files[1])


def test_a_dashboard_that_others_can_reach_prints_a_token_and_needs_it(
    workers, tmp_path, monkeypatch, capsys
):
    ans_tune.run({"name": "s", "data": "digits", "trials": 1, "epochs": 1})
    cert, key = make_certificate(tmp_path / "tls")
    monkeypatch.setattr("ans_tune.server.pages.access.is_loopback", lambda _: False)

    def visit(address):
        token = capsys.readouterr().out.split()[-1]
        with httpx.Client(base_url=address, verify=ssl.create_default_context(cafile=cert)) as http:
            for path in (
                "/",
                "/study?name=s",
                "/study/report?name=s",
                "/dashboard",
                "/api/studies/1",
                "/csv/1",
            ):
                assert http.get(path).status_code == 401
            team = {"Authorization": f"Bearer {os.environ['ANS_TUNE_TOKEN']}"}
            assert http.delete("/api/studies/1").status_code == 401
            assert http.post("/study/delete?name=s", headers=team).status_code == 401
            assert http.get("/", headers={"Authorization": f"Bearer {token}"}).is_success
            assert (
                'name="token"' in http.get("/", headers={"Accept": "text/html"}, follow_redirects=True).text
            )
            assert "Secure" in http.post("/sign-in", data={"token": token}).headers["set-cookie"]
            assert (
                http.post("/study/delete?name=s", headers={"Origin": "https://other.invalid"}).status_code
                == 403
            )
            assert http.post("/study/delete?name=s").is_success
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ans_tune.dashboard(port=0, writable=True, tls_cert=cert, tls_key=key, on_ready=visit)
    assert ans_tune.status() == []
