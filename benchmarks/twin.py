"""How many times real time the twin runs on one core."""

import time

import numpy as np

from bof_core.rig import VALVES, Rig
from bof_sim.twin import Twin

STEPS = 100_000

if __name__ == "__main__":
    rig = Rig()
    twin, openings = Twin(rig), np.random.default_rng(0).random((STEPS, VALVES))
    twin.step(openings[0])  # compiles
    start_s = time.process_time()
    for row in openings:
        twin.step(row)
    elapsed_s = time.process_time() - start_s
    rate_hz = STEPS / elapsed_s
    print(f"{rate_hz:,.0f} steps a second, {rate_hz / rig.control.rate_hz:,.0f} times real time")
