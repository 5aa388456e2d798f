"""A real PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "s3cret-Pa55"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def find_programs():
    installed = [*filter(None, [shutil.which("initdb")]), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return Path(installed[0]).parent if installed else None


class Postgres:
    def __init__(self):
        self.port, self._folder = free_port(), Path(tempfile.mkdtemp(prefix="pg"))
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "-U", "team", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"
        )
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def connections(self, url):
        with psycopg.connect(self.url("postgres")) as connection:
            query = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s"
            return connection.execute(query, [url.rpartition("/")[2]]).fetchone()[0]

    def _run(self, program, *arguments):
        line = [find_programs() / program, "-D", "data", *arguments]
        subprocess.run(line, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
