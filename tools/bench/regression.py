"""Fan et al.'s linear regression: gradient descent on 8160 x 8160, on twelve machines of two speeds."""

from __future__ import annotations

import tempfile
import threading
from pathlib import Path

import numpy as np

from .comparison import throttled
from .sittings import Figures, in_sittings, timed

SIZE = 8160
STEPS = 100
SPEEDS = (1 / 18,) * 6 + (2 / 18,) * 6


@in_sittings
def regression() -> Figures:
    table = np.random.default_rng(1).random((SIZE, SIZE + 1))
    one_core = min(timed(lambda: table @ table[0]) for _ in range(5))
    answers = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder) / "data.npy", table)
        for is_killed in (False, True):
            with throttled(SPEEDS) as (agents, _, client):
                has_ended = threading.Event()

                def kill_in_mid_run() -> None:
                    while not has_ended.wait(0.2) and not client.ls():
                        pass
                    if not has_ended.wait(STEPS * one_core):
                        agents.kill(len(SPEEDS) - 1)

                if is_killed:
                    threading.Thread(target=kill_in_mid_run).start()
                try:
                    fit = agents.report("regress", data, "--target", SIZE + 1, "--method", "gd", "--iterations", STEPS)
                finally:
                    has_ended.set()
                alive = len(agents.pids())
            answers.append(np.array(list(fit["coefficients"].values())))
            product = fit["seconds"] / fit["products"]
            yield f"{alive} agents left, a step, s", 2 * product
            yield f"{alive} agents left, over the limit", product / one_core
    yield "the kill changed the coefficients by", np.abs(answers[1] - answers[0]).max() / np.abs(answers[0]).max()
