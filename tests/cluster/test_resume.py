"""Drivers that are killed, signalled and frozen."""

import contextlib
import signal
import sqlite3
import time

import psutil
from rig.command import assert_whole, curves, wait_for

import ans_tune
from ans_tune.store.database import Database
from ans_tune.store.lease import EXPIRY_SECONDS
from ans_tune.store.tables import studies

METHODS = {
    "method": ["none", "dropout", "ans", "depth"],
    "width": 8,
    "depth.truncation": 3,
    "augment": "crop",
}


def test_stacks_that_are_killed_twice_give_the_same_curves(command, workers):
    space = METHODS | {"seed": [0, 1, 2, 3]}
    study = command.write(
        "s", search="grid", epochs=20, precision="float64", checkpoint_every=0, pack=4, space=space
    )
    # One stack stands still after an epoch, so that each kill meets it half trained on a machine of any speed.
    command.order(hang_once=12)
    # Two workers would split the last stack between them, or not, by which was ahead at that moment.
    for epoch, line in enumerate((["run", study], ["resume", "s"]), 1):
        (command.watch / "hang_once").unlink(missing_ok=True)
        driver = command.start(*line, "--workers", 1)
        command.wait_for_epochs(driver, "s", 1)
        wait_for(lambda epoch=epoch: command.trials("s")[12].epochs == epoch, f"epoch {epoch} of trial 12")
        driver.kill()
        driver.wait()
        assert ans_tune.status("s").state == "stopped"  # The lease is free at once.
    command.order()
    command("resume", "s", "--workers", 1)

    assert_whole(command.trials("s"), 16)
    starts = command.events("start")
    assert {start["stack"] for start in starts} == {True}
    assert [start["epochs"] for start in starts if 12 in start["trials"]] == [[0] * 4, [1] * 4, [2] * 4]
    workers.work = None
    ans_tune.run(study, name="undisturbed")
    assert curves(command.trials("s")) == curves(command.trials("undisturbed"))


def test_each_cell_of_a_killed_grid_on_four_workers_finishes_once_with_the_same_curve(command, workers):
    space = METHODS | {"lr": [0.01, 0.001]}
    study = command.write("s", search="grid", epochs=6, pack=1, checkpoint_every=0, space=space)
    command.order(pause=0.5)
    driver = command.start("run", study, "--workers", 4)
    command.wait_for_epochs(driver, "s", 28)
    driver.kill()
    driver.wait()
    finished, jobs = (
        {trial.number for trial in command.trials("s") if trial.finished},
        len(command.events("start")),
    )
    command.order()
    command("run", study, "--workers", 4)
    assert_whole(command.trials("s"), 8)
    assert finished
    assert sorted(start["trials"][0] for start in command.events("start")[jobs:]) == sorted(
        {*range(8)} - finished
    )
    workers.work = None
    ans_tune.run(study, name="undisturbed")
    assert curves(command.trials("s")) == curves(command.trials("undisturbed"))


def test_signals_stop_a_study_resumably_and_a_second_driver_is_refused(command, workers):
    study = command.write(
        "s",
        trials=8,
        epochs=60,
        pruning=False,
        checkpoint_every=0,
        space={"lr": {"low": 0.001, "high": 0.01}, "width": 8, "layers": 1},
    )
    command.order(pause=1)
    for number in (signal.SIGINT, signal.SIGTERM):
        driver = command.start("run", study, "--workers", 1)
        command.wait_for_epochs(driver, "s", command.epochs("s") + 1)
        assert f"is being run by process {driver.pid}" in command("resume", "s", expected=2).err
        driver.send_signal(number)
        assert driver.finish(128 + number).err.endswith(
            f"Stopped by {number.name}. Go on with: ans-tune resume s\n"
        )
        assert {trial.state for trial in command.trials("s")} == {"WAITING"}
    workers.work = None
    ans_tune.resume("s")
    assert_whole(command.trials("s"), 8)


def test_a_frozen_driver_is_replaced_and_writes_nothing_when_it_wakes(command, workers):
    study = command.write("s", search="grid", epochs=40, checkpoint_every=0, space={"seed": [0, 1]})
    command.order(pause=0.5)
    old = command.start("run", study, "--workers", 1)
    command.wait_for_epochs(old, "s", 2)
    # Holding the file makes sure that the driver is not frozen inside a transaction.
    with contextlib.closing(sqlite3.connect(command.folder / "ans-tune.db", timeout=60)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        old.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
    workers.work, notices = None, []

    def skip_the_wait(progress):
        notices.extend(progress.notices)
        if any("is silent" in notice for notice in progress.notices):
            earlier = studies.update().values(lease_renewed=studies.c.lease_renewed - EXPIRY_SECONDS)
            with Database(command.storage) as database:
                database.write(lambda connection: connection.execute(earlier))

    ans_tune.resume("s", on_progress=skip_the_wait)
    assert any(f"after {EXPIRY_SECONDS} s" in notice for notice in notices)

    def snapshot():
        return {path: path.read_bytes() for path in command.folder.rglob("*") if path.is_file()}

    before = snapshot()
    old.send_signal(signal.SIGCONT)
    assert "Another driver has taken over" in old.finish(1).err
    assert snapshot() == before
    assert_whole(command.trials("s"), 2)


def test_a_killed_driver_leaves_no_process_or_temporary_folder_behind(command):
    command.forks = False
    command.order(pause=1)
    driver = command.start("run", "quickstart", "--workers", 1)
    command.wait_for_epochs(driver, "quickstart", 1)
    children = psutil.Process(driver.pid).children(recursive=True)
    assert any(child.cmdline()[0].startswith("ray::Worker") for child in children)
    assert {child.nice() for child in children} == {psutil.Process().nice()}
    assert list(command.ray_folder.iterdir())
    driver.kill()

    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(is_alive, children)), "Ray's processes to end", 40)
    assert list(command.ray_folder.iterdir()) == []


def test_a_signal_while_ray_starts_is_obeyed_once_it_is_up(command):
    program = """
import os, signal
from ray._private.node import Node
from ans_tune.cli import main

def start_raylet(*arguments, start=Node.start_raylet, **options):
    start(*arguments, **options)
    os.kill(os.getpid(), signal.SIGTERM)

Node.start_raylet = start_raylet
main()
"""
    driver = command.start(program, "run", "quickstart", "--workers", 1, program="-c")
    assert driver.finish(143).err.endswith("Stopped by SIGTERM.\n")
    assert list(command.folder.iterdir()) == []
