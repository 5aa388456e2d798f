"""A command's processes."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from ans_tune.commands.process import Process

# One child is in a session of its own, one has lost its parent, and neither heeds SIGTERM if asked not to.
FAMILY = "setsid sleep 99 & echo $!; (setsid sleep 99 & echo $!); echo $$; echo ready; "


def read_until(process, end=None):
    text = ""
    while not (end and end in text) and (printed := process.read(1)) is not None:
        text += printed.decode()
    return text


def alive(text):
    return [word for word in text.split() if word.isdigit() and psutil.pid_exists(int(word))]


def test_a_command_has_a_terminal_no_input_and_none_of_our_secrets(tmp_path, monkeypatch):
    for name in ("ANS_TUNE_TOKEN", "ANS_TUNE_STORAGE", "RAY_AUTH_TOKEN"):
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("OWN", "kept")
    process = Process(["sh", "-c", "test -t 1 && ! read line && env >&2; exit 3"], str(tmp_path))
    text = read_until(process)
    assert process.close() == 3
    assert "OWN=kept\n" in text
    assert "hush" not in text


@pytest.mark.parametrize(("script", "end"), [(FAMILY, None), (f"trap '' TERM; {FAMILY} sleep 99", "ready")])
def test_nothing_outlives_a_command_that_ends_or_is_ended(tmp_path, script, end):
    process = Process(["sh", "-c", script], str(tmp_path))
    text = read_until(process, end)
    process.close()
    assert len(text.split()) == 4
    assert not alive(text)


@pytest.mark.parametrize("with_children", [False, True])
def test_nothing_outlives_a_worker_that_is_killed(with_children):
    code = (
        "from ans_tune.commands.process import Process\n"
        f"process = Process(['sh', '-c', {FAMILY + 'sleep 99'!r}], '.')\n"
        "while True: print(process.read(1).decode(), end='', flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as worker:
        text = "".join(worker.stdout.readline() for _ in range(4))
        assert len(alive(text)) == 3
        for child in psutil.Process(worker.pid).children() if with_children else ():  # As Ray does.
            child.kill()
        worker.kill()
    deadline = time.monotonic() + 60
    while alive(text) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not alive(text)


def test_a_program_that_is_missing_or_killed_ends_as_in_a_shell():
    missing, killed = Process(["no-such-program"], os.curdir), Process(["sh", "-c", "kill -9 $$"], os.curdir)
    assert (read_until(missing), missing.close()) == (
        "Cannot run no-such-program: No such file or directory\n",
        127,
    )
    assert (read_until(killed), killed.close()) == ("", 137)
