"""Lets open pages see the end of a study before the server of `run --dashboard` goes."""

import asyncio
import threading
import time

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

# A browser has only six connections to a server, so no page keeps one for long. It asks again at once.
_SECONDS_HELD, _SECONDS_TO_ASK_AGAIN = 5.0, 1.5
_MOST_SECONDS_WAITED = 20.0
_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]


class WithClosing:
    """Each page listens at /closing. Told the `last_words`, it renews itself once more, and hangs up."""

    def __init__(self, pages: FastAPI, last_words: str) -> None:
        self._pages, self._event = pages, f"data: {' '.join(last_words.split())}\n\n".encode(errors="replace")
        self._closing, self._listeners, self._expected_until = threading.Event(), 0, 0.0
        pages.state.closes = True

    def close(self) -> None:
        """Returns once every page has hung up. With none open, that is at once."""
        self._pages.state.recent.changed(None)
        self._closing.set()
        end = time.monotonic() + _MOST_SECONDS_WAITED
        while (now := time.monotonic()) < end and (self._listeners or now < self._expected_until):
            time.sleep(0.05)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/closing":
            await self._pages(scope, receive, send)
            if not self._closing.is_set():  # A page that has just been sent is about to listen.
                self._expected_until = time.monotonic() + _SECONDS_TO_ASK_AGAIN
            return
        self._listeners += 1
        hung_up = asyncio.ensure_future(_hang_up(receive))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await send({"type": "http.response.body", "body": b"retry: 300\n\n", "more_body": True})
            end = time.monotonic() + _SECONDS_HELD
            while not (hung_up.done() or self._closing.is_set()) and time.monotonic() < end:
                await asyncio.sleep(0.1)
            if self._closing.is_set():
                await send({"type": "http.response.body", "body": self._event, "more_body": True})
                await asyncio.wait([hung_up], timeout=_MOST_SECONDS_WAITED)
            else:
                self._expected_until = time.monotonic() + _SECONDS_TO_ASK_AGAIN
            await send({"type": "http.response.body"})
        finally:
            hung_up.cancel()
            self._listeners -= 1


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
