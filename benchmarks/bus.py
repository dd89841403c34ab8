"""Timing of the EtherCAT driver, by the emulated terminals' own stamps: python benchmarks/bus.py"""

import os
import signal
import tempfile
import time
from contextlib import closing

import numpy as np
import psutil

from bof_bringup.emulated import open_rig
from bof_core.rig import VALVES, Rig
from bof_driver.bus import BusProcess


def wait_until_ready(bus):
    while bus.latest().fault:
        time.sleep(0.01)


def spread(seconds):
    median, high, worst = 1e3 * np.percentile(seconds, [50, 99, 100])
    return f"median {median:.2f} ms, 99th percentile {high:.2f} ms, worst {worst:.2f} ms"


def cycle(bus, emulator):
    process, sent_ns = psutil.Process(bus.process.pid), []
    process.cpu_percent()
    for step in range(400):
        sent_ns.append(time.monotonic_ns())
        bus.write([step % 2, 1 - step % 2] + [0] * (VALVES - 2))
        time.sleep(0.05)
        bus.latest()
    share, probe = process.cpu_percent(), emulator.probe()
    periods_s = np.diff(probe["cycles"]) * 1e-9
    print(f"cycle: {1 / periods_s.mean():.0f} Hz on {share:.0f}% of a core; period {spread(periods_s)}")
    changed_ns = np.array([stamp for stamp, _ in probe["changes"]])
    print("command to terminal:", spread((changed_ns[changed_ns.searchsorted(sent_ns)] - sent_ns) * 1e-9))


def closing_time_s(bus, emulator, upset, mend):
    wait_until_ready(bus)
    for _ in range(3):
        time.sleep(0.02)
        bus.write([1] * VALVES)
    assert all(emulator.probe()["currents_a"])
    since_ns = time.monotonic_ns()
    upset()
    time.sleep(0.3)
    closed_ns, currents_a = emulator.probe()["changes"][-1]
    assert not any(currents_a)
    mend()
    return (closed_ns - since_ns) * 1e-9


def main():
    with open_rig(Rig(), "emulated") as bench, closing(BusProcess(Rig(), bench.access)) as bus:
        emulator, process = bench.emulator, bus.process
        wait_until_ready(bus)
        cycle(bus, emulator)
        for name, upset, mend in [
            ("commands stop", lambda: None, lambda: None),
            (
                "bus process frozen",
                lambda: process.send_signal(signal.SIGSTOP),
                lambda: process.send_signal(signal.SIGCONT),
            ),
            (
                "cable pulled",
                lambda: emulator.switch(cable_pulled=True),
                lambda: emulator.switch(cable_pulled=False),
            ),
        ]:
            worst_s = max(closing_time_s(bus, emulator, upset, mend) for _ in range(10))
            print(f"{name}: closed after at most {worst_s * 1e3:.0f} ms in 10 trials")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["BOF_STATE_DIR"]:
        main()
