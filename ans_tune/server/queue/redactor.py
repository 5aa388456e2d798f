"""Keeps the store's address and the server's own paths out of what its users read."""

import re
from dataclasses import dataclass

from ans_tune.server.queue.server_folder import ServerFolder
from ans_tune.store.database import Database
from ans_tune.store.files.artifacts import Artifacts, choose_place
from ans_tune.store.reading import NO_STUDY_YET


@dataclass(frozen=True)
class Redactor:
    """`artifacts` is the server's option of that name."""

    database: Database
    server_folder: ServerFolder
    artifacts: str | None = None

    def __call__(self, text: str) -> str:
        label = re.escape(self.database.label)
        # The cause is the database's own words, which may name its host and its user.
        text = re.sub(
            rf"(The|Cannot open the) store {label}( failed)?:[^\n<]*", "The server's store failed.", text
        )
        text = text.replace(f" in {self.database.label}.", ".")
        text = self.server_folder.without_paths(text).replace(NO_STUDY_YET, "The server has none yet.")
        stand_ins = {self.database.label: "the server's store", str(self.server_folder.folder): "[server]"}
        for given in (None, self.artifacts):
            place = Artifacts(choose_place(given, None, self.database), self.database, "").place
            stand_ins[place] = "[checkpoints]"
        for private in sorted(stand_ins, key=len, reverse=True):
            # Only as a whole path: with `--folder /data`, a class may still be named mobile/data.
            whole = rf"{re.escape(private)}(?<![\w<]{re.escape(private)})(?![\w-])"
            text = re.sub(whole, stand_ins[private], text)
        return text
