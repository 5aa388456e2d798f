"""A client behind a SOCKS proxy. The proxy is a stand-in that also plays the server."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import ans_tune
from ans_tune.client import LIMIT_HEADER

SERVER = "http://127.0.0.1:8080"
ANSWER = f"HTTP/1.1 200 OK\r\n{LIMIT_HEADER}: 1\r\nContent-Length: 2\r\n\r\n[]".encode()


@pytest.fixture
def proxy(sqlite, monkeypatch):
    """Call it with the proxy's replies. It returns a future of what the client said before each."""
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("ANS_TUNE_TOKEN", "token")

    def talk(replies):
        heard = []
        with listener.accept()[0] as connection:
            for reply in replies:
                heard.append(connection.recv(4096))
                connection.sendall(reply)
        return heard

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(20)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        yield lambda *replies: pool.submit(talk, replies)


def test_a_server_is_reached_through_a_socks_proxy(proxy):
    heard = proxy(b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6), ANSWER)
    assert ans_tune.status(server=SERVER) == []
    assert heard.result()[2].startswith(b"GET /api/v1/studies ")


def test_a_proxy_that_does_not_speak_socks_is_named(proxy):
    proxy(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    with pytest.raises(ans_tune.InputError, match="proxy works or NO_PROXY"):
        ans_tune.status(server=SERVER)


@pytest.mark.parametrize("value", ["socks://me:secret@127.0.0.1:1", "socks5://me:secret@127.0.0.1:port"])
def test_a_proxy_setting_that_cannot_be_used_is_named_without_its_password(proxy, monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)
    with pytest.raises(ans_tune.InputError, match=r"ALL_PROXY.*socks5://HOST:PORT") as raised:
        ans_tune.status(server=SERVER)
    assert "secret" not in str(raised.value)
