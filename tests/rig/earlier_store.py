"""Makes a SQLite store of today pass for one of tables 4, so that a test can put an earlier form into it."""

import contextlib
import sqlite3

_BACK_TO_TABLES_4 = """
    CREATE TABLE ans_confirmations AS SELECT study, key, settings, scores FROM ans_reruns WHERE purpose = 'confirm';
    CREATE TABLE ans_fill_runs AS SELECT study, key, settings, scores, reason FROM ans_reruns WHERE purpose = 'fill';
    DROP TABLE ans_reruns;
    ALTER TABLE ans_queue ADD digest TEXT;
    ALTER TABLE ans_queue ADD sent_as TEXT;
    ALTER TABLE ans_queue ADD spent DOUBLE;
    ALTER TABLE ans_queue DROP submission;
    ALTER TABLE ans_studies DROP time;
    ALTER TABLE ans_studies DROP auto_request;
    ALTER TABLE ans_studies DROP confirmed;
    ALTER TABLE ans_studies DROP out_of_time;
    UPDATE ans_version SET version_num = '4';
"""


@contextlib.contextmanager
def as_tables_4(file="ans-tune.db"):
    with contextlib.closing(sqlite3.connect(file)) as store, store:
        store.executescript(_BACK_TO_TABLES_4)
        yield store
