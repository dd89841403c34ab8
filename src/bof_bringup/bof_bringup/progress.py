"""Shows how a run is going, from the status file that its recorder writes."""

import contextlib
import json
import sys
from typing import Any

from tqdm import tqdm

from bof_bringup.notify import Notifier
from bof_core.run import RunFolder, RunSettings


def read_status(folder: RunFolder) -> dict[str, Any]:
    try:
        return json.loads(folder.status.read_bytes())
    except FileNotFoundError:
        return {}


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not end the run
        tqdm.write(text, sys.stderr)


class Progress:
    def __init__(self, settings: RunSettings, folder: RunFolder, notifier: Notifier) -> None:
        self._folder, self._notifier = folder, notifier
        self._said: dict[str, str] = {}
        self.started = False
        total = settings.episodes and settings.episodes * settings.rig.control.episode_steps
        where = f", in the namespace {settings.namespace}" if settings.namespace else ""
        say(f"Running {settings.task.name} on the {settings.rig_kind} rig{where}; writing to {folder.path}")
        interval_s = 0.5 if sys.stderr.isatty() else 10
        self._bar = tqdm(
            total=total, unit="step", mininterval=interval_s, miniters=0, smoothing=0.1, leave=False
        )

    def show(self) -> None:
        status = read_status(self._folder)
        if url := status.get("monitor", {}).get("values", {}).get("url"):
            self._news("url", f"Watch it at {url}")
        policy = status.get("policy", {"values": {}, "message": "starting", "level": 1})
        values, message, level = policy["values"], policy["message"], policy["level"]
        self.started |= level == 0
        if self.started or not message.startswith(("waiting", "starting")):
            self._news("policy", f"Not running: {message}" if level else "")
        self._notifier.watch(message, trouble=level > 0, urgent=level > 1)
        shown = {name: values[name] for name in ("episodes", "score") if name in values}
        self._bar.set_postfix(shown if message == "running" else {"state": message}, refresh=False)
        self._bar.update(int(values.get("steps", 0)) - self._bar.n)

    def _news(self, subject: str, text: str) -> None:
        if text and self._said.get(subject) != text:
            say(text)
        self._said[subject] = text

    def close(self) -> None:
        self._bar.close()
