"""A stock Firefox, driven through its own protocol, Marionette. Playwright needs a build of its own."""

import contextlib
import json
import shutil
import socket
import subprocess

import pytest

from rig.command import wait_for
from rig.postgres import free_port

_SECONDS = 120


class Firefox:
    """An element is named by a CSS selector, and waited for."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self._ask("NewSession", acceptInsecureCerts=True, timeouts={"implicit": 1000 * _SECONDS})

    def open(self, address):
        self._ask("Navigate", url=address)

    def click(self, selector):
        self._ask("ElementClick", id=self._find(selector))

    def type(self, selector, text):
        """Into a file's field, the file's path."""
        self._ask("ElementSendKeys", id=self._find(selector), text=str(text))

    def attribute(self, selector, name):
        return self._ask("GetElementAttribute", id=self._find(selector), name=name)["value"]

    def await_text(self, selector, words):
        script = f"return document.querySelector({json.dumps(selector)})?.textContent ?? ''"

        def is_shown():
            with contextlib.suppress(RuntimeError):  # The page is being left.
                return words in (self._ask("ExecuteScript", script=script)["value"] or "")

        wait_for(is_shown, f"'{words}' in {selector}", _SECONDS)

    def _find(self, selector):
        (reference,) = self._ask("FindElement", using="css selector", value=selector)["value"].values()
        return reference

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise RuntimeError(f"{command} {parameters}: {error['message']}")
        return result

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextlib.contextmanager
def running_firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("Firefox is not on PATH")
    profile.mkdir()
    # It would fetch lists from its maker. Every address but loopback goes to a proxy that is not there.
    settings = {"marionette.port": (port := free_port()), "fission.autostart": False, "network.proxy.type": 1}
    for scheme in ("http", "ssl"):
        settings |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": free_port()}
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in settings.items())
    )
    line = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]

    def listens():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with subprocess.Popen(line, env={"HOME": str(profile), "PATH": "/usr/bin:/bin"}) as process:
        try:
            wait_for(lambda: process.poll() is not None or listens(), "Firefox", _SECONDS)
            with (
                socket.create_connection(("127.0.0.1", port)) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
