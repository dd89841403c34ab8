"""The newest state of a run, as the live page shows it.

The node's thread writes and the web server's reads. Each shared value is replaced or copied in one call, so
neither waits for the other.
"""

import contextlib
import io
import math
import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bof_core.bag import episode_table, load
from bof_core.bag.storage import files_in
from bof_core.errors import BofError
from bof_core.rig import VALVES
from bof_core.run import RunFolder, RunSettings
from bof_core.steps import STEP, End, Phase, Steps, acted, deserialise
from bof_core.view import View
from bof_viz.picture import annotated
from bof_viz.scene import SOURCES, gauge_bar

WATCHED_S = 5.0
"""How long after its last request a browser counts as watching."""
STALE_S = 3.5
"""Nodes report once a second."""
RECENT_S = 15.0
CURVE_POINTS = 2000
PICTURE_PX = 600

_LEVELS = ("ok", "warning", "error", "stale")
_RECORDER_LAG_S = 2.0


@dataclass(frozen=True)
class Valves:
    openings: ArrayLike
    stopped: bool = False
    fault: str = ""


@dataclass(frozen=True)
class Frame:
    exposure_ns: int
    rgb: NDArray[np.uint8]


class Live:
    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        self.settings, self._folder = settings, folder
        self._view = View.of(settings.rig)
        self._asked_s = -math.inf
        self._nodes: dict[str, tuple[float, dict[str, Any]]] = {}
        self._scores: dict[int, float] = {}
        self._sizes_read: dict[Path, int] = {}
        self.forget()

    def forget(self) -> None:
        """Drops what would be out of date by the time that someone watches again."""
        self.valves = Valves(np.full(VALVES, np.nan))
        self.pressure_pa = math.nan
        self.frame: Frame | None = None
        self.detections: deque[tuple[int, ArrayLike]] = deque(maxlen=256)
        """Exposure time and full-frame pixels."""
        self._recent: deque[bytes] = deque(maxlen=round(RECENT_S * self.settings.rig.control.rate_hz))
        self._episode = bytearray()

    @property
    def watched(self) -> bool:
        return time.monotonic() - self._asked_s < WATCHED_S

    def take_step(self, serialised: bytes) -> None:
        step = deserialise(serialised)
        if step["run_id"][0] != self.settings.run_id:
            return
        record = step.tobytes()
        self._recent.append(record)
        self._episode += record
        if end := step["end"][0]:
            table = episode_table(np.frombuffer(self._episode, STEP))
            self._episode = bytearray()
            self._take_scores(table)
            if end == End.TIME_LIMIT and not table["complete"][-1]:  # it began before anyone watched
                self.recall(_RECORDER_LAG_S)

    def take_health(self, name: str, level: int, message: str, values: dict[str, str]) -> None:
        status = {"name": name, "level": _LEVELS[min(level, 3)], "message": message, "values": values}
        self._nodes[name] = time.monotonic(), status

    def recall(self, delay_s: float = 0.0) -> None:
        """Fills the learning curve in from the bag, in the background."""
        timer = threading.Timer(delay_s, self._read_bag)
        timer.daemon = True
        timer.start()

    def recent(self) -> Steps:
        return np.frombuffer(b"".join(list(self._recent)), STEP)

    def openings(self, steps: Steps) -> ArrayLike:
        """In lockstep the blade may time out while the twin's clock stands, so the newest step tells more."""
        if self.settings.lockstep and len(steps) and not (steps["end"][-1] or self.valves.stopped):
            return steps["action"][-1]
        return self.valves.openings

    def describe(self) -> dict[str, Any]:
        return {
            "task": self.settings.task.name,
            "source": SOURCES[self.settings.rig_kind],
            "run": self._folder.path.name,
            "supply_bar": self.settings.rig.pressure.supply_gauge_pa / 1e5,
            "recent_s": RECENT_S,
        }

    def state(self) -> dict[str, Any]:
        """Asking for it is what makes the node listen to the rig."""
        now = self._asked_s = time.monotonic()
        steps, valves, frame = self.recent(), self.valves, self.frame
        time_s = (steps["exposure_ns"] - steps["exposure_ns"][-1:]) * 1e-9
        steps, time_s = steps[time_s >= -RECENT_S], time_s[time_s >= -RECENT_S]
        stop = "The emergency stop is latched: the valves stay closed until it is cleared."
        return {
            "progress": self._progress(steps),
            "fault": stop if valves.stopped else valves.fault and f"The valves are closed: {valves.fault}",
            "openings": _plain(self.openings(steps)),
            "pressure_bar": _plain(gauge_bar(np.array([self.pressure_pa])))[0],
            "recent": {
                "time_s": _plain(time_s),
                "reward": _plain(np.where(acted(steps), steps["reward"], np.nan)),
                "pressure_bar": _plain(gauge_bar(steps["pressure_pa"])),
            },
            "episodes": len(self._scores),
            "picture": frame and str(frame.exposure_ns),
            "nodes": [
                status | ({"level": "stale"} if now - heard_s > STALE_S else {})
                for _, (heard_s, status) in sorted(self._nodes.copy().items())
            ],
        }

    def curve(self) -> list[tuple[int, float]]:
        """Number and score of complete episodes. A long run is thinned, and keeps its newest."""
        points = sorted(self._scores.copy().items())
        return points[:: -(len(points) // CURVE_POINTS + 1)][::-1]

    def picture(self) -> bytes | None:
        """The newest frame as a JPEG, cut to the box, with the targets and that very frame's detections."""
        if (frame := self.frame) is None:
            return None
        steps = self.recent()
        step = steps[steps["exposure_ns"] <= frame.exposure_ns][-1:]  # its own may be on its way
        pixels = dict(list(self.detections)).get(frame.exposure_ns, ())
        image = annotated(
            Image.fromarray(frame.rgb), self._view, self.settings.task, step, pixels, PICTURE_PX
        )
        file = io.BytesIO()
        image.save(file, "JPEG", quality=85)
        return file.getvalue()

    def _progress(self, steps: Steps) -> str:
        if not len(steps) or steps["end"][-1]:
            return "no episode is running"
        last = steps[-1]
        if last["phase"] == Phase.RESET:
            return f"episode {last['episode']}, resetting"
        return f"episode {last['episode']}, step {last['step']} of {self.settings.rig.control.episode_steps}"

    def _take_scores(self, table: NDArray[np.void]) -> None:
        table = table[table["complete"]]
        self._scores.update(zip(table["episode"].tolist(), table["score"].round(4).tolist(), strict=True))

    def _read_bag(self) -> None:
        for file in files_in(self._folder.bag):  # one at a time, to bound the memory
            with contextlib.suppress(BofError, OSError):  # the recorder has only just begun it
                size = file.stat().st_size
                if self._sizes_read.get(file) != size:
                    self._take_scores(load(file).episodes)
                    self._sizes_read[file] = size


def _plain(values: ArrayLike) -> list[float | None]:
    """JSON has no NaN."""
    return [value if math.isfinite(value) else None for value in np.asarray(values, float).round(3).tolist()]
