"""A rank's end of its connection to the worker."""

import contextlib
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from ans_tune.jobs import JobUpdate
from ans_tune.ranks.messages import WORKER, Call, Left, Letter

Boxes = dict[int, SimpleQueue[Any]]


class Post:
    """A thread takes all that arrives, so that the worker never waits for a rank that does not read."""

    def __init__(self, connection: Connection, rank: int, world_size: int) -> None:
        self._connection, self.rank, self.world_size = connection, rank, world_size
        self._calls = SimpleQueue[tuple[Call, Boxes]]()
        self._boxes: Boxes = {}
        self._sending = threading.Lock()
        threading.Thread(target=self._sort, daemon=True).start()

    def next_call(self, seconds: float | None = None) -> Call:
        """Raises `queue.Empty` if none comes in time. Unread letters of the call before are dropped."""
        call, self._boxes = self._calls.get(timeout=seconds)
        return call

    def send(self, message: object) -> None:
        with self._sending:
            self._connection.send(message)

    def emit(self, update: JobUpdate) -> bool:
        self.send(update)
        return update.asks is not None and self.read(WORKER)

    def write(self, content: object) -> None:
        self.send(Letter(self.rank, content))

    def read(self, sender: int) -> Any:
        """Waits for that rank's next letter. Of a rank that has left, it is always `Left`."""
        if isinstance(content := self._boxes[sender].get(), Left):
            self._boxes[sender].put(content)
        return content

    def read_others(self) -> list[Any]:
        """For rank 0."""
        return [self.read(rank) for rank in range(1, self.world_size)]

    def _sort(self) -> None:
        boxes: Boxes = {}
        with contextlib.suppress(EOFError, OSError):  # The worker is gone, so the guard ends this process.
            while True:
                if isinstance(message := self._connection.recv(), Call):
                    boxes = {sender: SimpleQueue() for sender in (WORKER, *range(self.world_size))}
                    self._calls.put((message, boxes))
                else:
                    boxes[message.sender].put(message.content)
