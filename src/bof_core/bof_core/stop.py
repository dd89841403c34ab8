"""The emergency stop: latches kept on disk, which outlive every process and need no ROS to set."""

import fcntl
import os
import secrets
import time
from pathlib import Path

from bof_core.files import write_atomically

_ALL = "all.stop"  # a token, then the reason


def state_folder() -> Path:
    """Shared by all of the machine's users, since any of them must be able to stop a rig."""
    folder = Path(os.environ.get("BOF_STATE_DIR", "/var/tmp/box-o-flows"))
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)
    return folder


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""
    except (OSError, ValueError):  # a latch that cannot be read counts as set
        return f"unreadable\ncannot read {path}"


class Latch:
    """One rig's stop. It is set by `stop_all`, or for this rig alone."""

    def __init__(self, rig_name: str) -> None:
        folder, name = state_folder(), rig_name.replace("/", ".")
        self._all, self._own, self._released = (
            folder / _ALL,
            folder / f"{name}.stop",
            folder / f"{name}.released",
        )
        self._unsaved = ""

    def reason(self) -> str:
        """Why the stop is latched; empty if it is not."""
        token, _, reason = _read(self._all).partition("\n")
        if token and token != _read(self._released):
            return reason
        return _read(self._own).partition("\n")[2] or self._unsaved

    def set(self, reason: str) -> None:
        self._unsaved = reason  # holds even if the disk is full
        write_atomically(self._own, f"\n{reason}".encode())
        self._unsaved = ""

    def clear(self) -> None:
        """Releases this rig, and no other."""
        if token := _read(self._all).partition("\n")[0]:
            write_atomically(self._released, token.encode())
        self._own.unlink(missing_ok=True)
        self._unsaved = ""


class Registration:
    """Tells `stop_all` of a process that can open valves, for as long as that process lives."""

    def __init__(self, description: str) -> None:
        folder, name = state_folder(), secrets.token_hex(8)
        self._all, self._path = folder / _ALL, folder / f"{name}.run"
        self._file = (folder / name).open("x", buffering=1)
        os.fchmod(self._file.fileno(), 0o644)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        print(description, file=self._file)
        (folder / name).rename(self._path)  # it is never seen unlocked
        self._confirmed = ""

    def confirm(self) -> None:
        """Says that the valves are closed."""
        token = _read(self._all).partition("\n")[0]
        if token != self._confirmed:
            print(token, file=self._file)
            self._confirmed = token

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()


def _registrations() -> list[list[str]]:
    """The lines of each living process's registration. Those of dead processes are removed."""
    living = []
    for path in state_folder().glob("*.run"):
        try:
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()
                except BlockingIOError:
                    living.append(file.read().splitlines())
        except FileNotFoundError:
            continue
    return living


def stop_all(reason: str, timeout_s: float = 2.0) -> dict[str, bool]:
    """Latches every rig on this machine. Returns, for each running one, whether it confirmed."""
    token = secrets.token_hex(8)
    write_atomically(state_folder() / _ALL, f"{token}\n{reason}".encode())
    deadline = time.monotonic() + timeout_s
    while True:
        confirmed = {description: token in tokens for description, *tokens in _registrations()}
        if all(confirmed.values()) or time.monotonic() > deadline:
            return confirmed
        time.sleep(0.005)


def clear_all() -> list[str]:
    """Releases every latch on this machine, and returns the reasons that they had."""
    reasons = []
    for path in sorted(state_folder().glob("*.stop")):
        reasons.append(_read(path).partition("\n")[2])
        path.unlink(missing_ok=True)
    return reasons
