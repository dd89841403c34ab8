"""Libraries that only some commands need."""

import importlib
import importlib.util
import os
import subprocess

from bof_core.errors import BofError

_MODULES = {"cart": ["stable_baselines3"], "export": ["minari", "pyarrow"], "sweep": ["ray"]}


def require(extra: str) -> None:
    """Makes sure that a pip extra is there: a checkout installs it, an installed `bof` says how to."""
    if all(importlib.util.find_spec(module) for module in _MODULES[extra]):
        return
    launcher = os.environ.get("BOF_LAUNCHER")
    if launcher is None or subprocess.run([launcher, "--install", extra]).returncode:
        raise BofError(f"this needs the '{extra}' extra: run pip install '.[{extra}]' in the source folder")
    importlib.invalidate_caches()
