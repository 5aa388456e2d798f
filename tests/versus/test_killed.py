"""A comparison on real workers, whose driver is killed."""

from rig.command import wait_for

import ans_tune


def test_a_killed_comparison_ends_with_the_runs_of_an_undisturbed_one(command, engine):
    versus = {"methods": ["none", "depth"], "trials": 2, "repeats": 2, "seeds": 1, "maps": False}
    space = {"width": 8, "lr": [0.01, 0.003], "depth.truncation": 2}
    study = command.write(
        "s", versus=versus, epochs=3, precision="float64", pack=1, checkpoint_every=0, space=space
    )
    command.order(hang_once=6)
    driver = command.start("versus", study, "--workers", 1)
    command.wait_for_epochs(driver, "s", 1)
    wait_for(lambda: [trial.epochs for trial in command.trials("s")[6:7]] == [1], "an epoch of trial 6")
    driver.kill()
    driver.wait()
    command.order()
    command("resume", "s", "--workers", 1)

    def runs(name):
        methods = ans_tune.versus(study, name=name).methods
        return [[(run.repeat, run.seed, run.settings, run.scores) for run in one.runs] for one in methods]

    resumed = runs("s")
    assert not engine.jobs
    assert [len(own) for own in resumed] == [2, 2]
    assert resumed == runs("undisturbed")
