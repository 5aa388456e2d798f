"""The processor time that the default sampler takes for one wave, by the size of the study."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

from ans_tune.records import Trial
from ans_tune.search.rungs import rungs_of
from ans_tune.search.sampling import Sampler
from ans_tune.search.unit_cube import UnitCube
from ans_tune.spec.reader import read_study

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from rig.stand_ins import made_up_scores

# The waves that two workers get at these sizes.
WAVES = {30: 6, 300: 60, 1000: 128, 10_000: 128}


def time_drawing() -> None:
    spec, random = read_study({"data": "digits"}), np.random.default_rng(0)
    cube, rungs, trials = UnitCube(spec.search_space), rungs_of(spec), []
    for count, wave in WAVES.items():
        for number in range(len(trials), count):
            params = cube.params(random.random(len(cube.names)))
            epochs = 27 if number % 9 == 0 else 9 if number % 3 == 0 else 3
            metrics = made_up_scores(params, epochs)
            for epoch in (epoch for epoch in rungs if epoch <= epochs):
                rungs[epoch].record(number, metrics)
            trials.append(Trial(number, "COMPLETE" if epochs == 27 else "PRUNED", params, epochs, metrics))
        sampler, seconds = Sampler(spec, trials, rungs), []
        for _ in range(5):
            started = time.process_time()
            sampler.wave(wave, trials)
            seconds.append(time.process_time() - started)
        print(
            f"{count:>6} trials: {1000 * statistics.median(seconds) / wave:.2f} ms a draw, in waves of {wave}"
        )
