"""Takes back the epochs that a trial trains again."""

from sqlalchemy import Connection, delete

from ans_tune.store import tables
from ans_tune.store.reading import StoredStudy


def drop_epochs(connection: Connection, entry: StoredStudy, rewound: dict[int, int]) -> None:
    """Those of each trial that follow its epoch."""
    rows = tables.epochs.c
    for number, epoch in rewound.items():
        later = (rows.study == entry.id, rows.trial == number, rows.epoch > epoch)
        connection.execute(delete(tables.epochs).where(*later))
