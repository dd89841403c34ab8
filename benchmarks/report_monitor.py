"""What the monitor costs, and whether watching, or a frozen monitor, delays the control loop.

Run: python benchmarks/report_monitor.py
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import psutil

from bof_core.bag import load

PHASE_S = 10


def watch(url: str, seconds: float) -> None:
    """Asks as the live page does."""
    deadline, picture = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        state = json.load(urllib.request.urlopen(f"{url}state.json"))
        if picture != (picture := state["picture"]):
            urllib.request.urlopen(f"{url}camera.jpg").read()
        time.sleep(0.1)


def measure(folder: Path, speed: int) -> None:
    arguments = f"-m bof_bringup up hover --policy scripted --no-learn --speed {speed} --out".split()
    with subprocess.Popen(
        [sys.executable, *arguments, folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as up:
        try:
            status: dict = {}
            while not ("monitor" in status and status.get("policy", {}).get("message") == "running"):
                assert up.poll() is None, "bof up failed"
                time.sleep(0.2)
                with contextlib.suppress(FileNotFoundError):
                    status = json.loads((folder / "status.json").read_text())
            url = status["monitor"]["values"]["url"]
            monitor = next(
                child for child in psutil.Process(up.pid).children() if "__node:=monitor" in child.cmdline()
            )
            for phase in ("nobody", "a browser", "a browser, monitor frozen"):
                first = len(load(folder).steps)
                monitor.cpu_percent()
                if "frozen" in phase:
                    monitor.suspend()
                watch(url, PHASE_S) if phase == "a browser" else time.sleep(PHASE_S)
                share, steps = monitor.cpu_percent(), load(folder).steps[first:]
                monitor.resume()
                median, high = np.percentile(steps["latency_s"] * 1e3, [50, 99])
                cells = [
                    speed,
                    phase,
                    f"{share:.1f}",
                    len(steps),
                    steps["gap"].sum(),
                    f"{median:.1f}",
                    f"{high:.1f}",
                ]
                print(*(f"| {cell}" for cell in cells), "|")
        finally:
            up.terminate()


if __name__ == "__main__":
    print(
        "| Speed | Watching | Monitor (% of a core) | Steps | Gaps | Median latency (ms) | 99th percentile |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for speed in (1, 0):
            measure(Path(scratch, str(speed)), speed)
