"""What comes before and after the nodes of a run, whichever launcher starts them."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bof_agent.presets import load_preset
from bof_bringup import options
from bof_core import bag, yamlfile
from bof_core.bag.dataset import load_prior
from bof_core.errors import BofError
from bof_core.rig import load_rig
from bof_core.run import EXTERNAL, RunFolder, RunSettings
from bof_core.stop import state_folder
from bof_core.task import load_task

_NAMED_POLICIES = ("scripted", "shipped", EXTERNAL)


def make_settings(
    task: str,
    config: Path | str | None = None,
    policies: Sequence[str] = (),
    prior: Sequence[Path | str] = (),
    namespace: str = "",
    resumed: Path | str | None = None,
    **others: Any,
) -> RunSettings:
    """Settings from what a user typed. A script or an external program is never trained.

    The run in the folder `resumed` keeps its rig file, prior and ratio of updates, unless others are given.
    """
    data = others | {
        "task": load_task(task),
        "rig": load_rig(config),
        "policies": [name if name in _NAMED_POLICIES else str(Path(name).resolve()) for name in policies],
        "prior": [str(Path(path).resolve()) for path in prior],
        "namespace": f"/{namespace.strip('/')}".rstrip("/"),
        "learn": others.get("learn", True) and not {"scripted", EXTERNAL} & set(policies),
    }
    if resumed and (folder := RunFolder(Path(resumed))).settings.exists():
        stored = folder.read_settings()
        data |= {} if config else {"rig": stored.rig}
        data |= {} if prior else {"prior": stored.prior, "mix": stored.mix}
        ratio = stored.updates_per_step or load_preset(stored.preset, stored.task).updates_per_step
        if others.get("updates_per_step") in (None, ratio):
            data["updates_per_step"] = stored.updates_per_step
    if not data["learn"] and not policies:
        data["policies"] = ["shipped"]
    return yamlfile.validate(data, RunSettings, "")


@contextlib.contextmanager
def prepared(settings: RunSettings, folder: RunFolder, resume: bool = False) -> Iterator[RunSettings]:
    """Claims the folder and a namespace for as long as the run lasts, and writes the final settings.

    On a resume, `settings.episodes` counts those already in the bag too.
    """
    _check_policies(settings)
    if settings.prior:
        load_prior(settings)
    with contextlib.ExitStack() as claims:
        changes: dict[str, Any] = {"namespace": claims.enter_context(_namespace(settings.namespace))}
        claims.callback(os.close, folder.claim(settings, resume))
        changes["first_episode"], done = progress_of(folder)
        if settings.episodes is not None:
            changes["episodes"] = settings.episodes - done
            if done >= settings.episodes:
                raise BofError(f"{folder.path} already has {done} episodes: ask for more to go on")
        settings = settings.model_copy(update=changes)
        folder.write_settings(settings)
        folder.status.unlink(missing_ok=True)
        yield settings


def has_bag(folder: RunFolder) -> bool:
    return any(path.stat().st_size for path in folder.bag.glob("*.mcap"))


def progress_of(folder: RunFolder) -> tuple[int, int]:
    """The number of the run's next episode, and how many complete ones its bag holds."""
    if not has_bag(folder):
        return 0, 0
    episodes = bag.load(folder.bag).episodes
    return int(episodes["episode"].max()) + 1 if len(episodes) else 0, int(episodes["complete"].sum())


def _check_policies(settings: RunSettings) -> None:
    """Finds a policy that does not fit before the folder is taken, and before any air is spent."""
    if EXTERNAL in settings.policies and len(settings.policies) > 1:
        raise BofError("an external program cannot take turns with other policies")
    if settings.learn and len(settings.policies) > 1:
        raise BofError("learning starts from one policy: give one, or add --no-learn to let them take turns")
    for name in set(settings.policies) - {"scripted", EXTERNAL}:
        from bof_agent.policy import load_policy

        load_policy(name, settings.task, settings.rig)


@contextlib.contextmanager
def _namespace(wanted: str) -> Iterator[str]:
    """The namespace asked for, or the first free one, so that no service call reaches two runs."""
    others = (f"/rig{number}" for number in itertools.count(2))
    for namespace in [wanted] if wanted else itertools.chain([""], others):
        path = (
            state_folder() / f"domain{os.environ.get('ROS_DOMAIN_ID') or 0}{namespace.replace('/', '.')}.lock"
        )
        lock = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            continue
        try:
            yield namespace
            return
        finally:
            os.close(lock)
    raise BofError(f"another run is using the namespace {wanted}")


def write_report(folder: RunFolder) -> None:
    from bof_viz.report import write_report

    write_report([folder.path], folder.report)


def folder_for(settings: RunSettings, out: Path | str | None, resume: bool = False) -> RunFolder:
    if resume and not out:
        raise BofError("to resume a run, name its output folder")
    return RunFolder(Path(out) if out else options.new_folder(settings.task.name))
