"""Recordings in the formats of other tools. These need the `export` extra."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bof_core import __version__
from bof_core.bag.dataset import Dataset, windows
from bof_core.bag.output import new_output
from bof_core.bag.recording import Recording
from bof_core.errors import BofError
from bof_core.observation import LAYOUT, LIMIT, SIZE, observe
from bof_core.rig import BALLS, VALVES
from bof_core.steps import End, Phase, Steps
from bof_core.task import Task

FORMAT_VERSION = 1
_ROW_GROUP = 2**18
_PARTS = {
    "position_m": [f"{ball}_{axis}_m" for ball in BALLS for axis in "xy"],
    "goal_m": ["goal_x_m", "goal_y_m"],
    "action": [f"valve_{valve}" for valve in range(VALVES)],
    "seen": [f"{ball}_seen" for ball in BALLS],
}
_NAMED = {"phase": Phase, "end": End}


def write_parquet(steps: Steps, recording: Recording, task: Task | None, out: Path) -> None:
    """One row for each record, and one column for each number in it."""
    import pyarrow
    import pyarrow.parquet

    def table(rows: Steps) -> Any:
        columns = dict(_columns(rows))
        for name, kind in _NAMED.items():
            columns[name] = pyarrow.DictionaryArray.from_arrays(columns[name], [k.name.lower() for k in kind])
        return pyarrow.table(columns, metadata=metadata)

    metadata = {"box_o_flows": json.dumps(_provenance(recording, task))}
    with new_output(out) as file, pyarrow.parquet.ParquetWriter(file, table(steps[:0]).schema) as writer:
        for start in range(0, len(steps), _ROW_GROUP):
            writer.write_table(table(steps[start : start + _ROW_GROUP]))


def write_minari(dataset: Dataset, recording: Recording, task: Task | None, out: Path) -> None:
    """Each unbroken series of steps is one episode. It ends as truncated: no state of the box is terminal."""
    import minari
    from gymnasium.spaces import Box
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    if not re.fullmatch(r"[-\w]+-v\d+", out.name):
        raise BofError(f"Minari needs a folder named like hover-v0, not '{out.name}'")

    def episode(stretch: Steps) -> EpisodeBuffer:
        fields: dict[str, Any] = {
            "observations": observe(windows(stretch), dataset.rig),
            "actions": stretch["action"][1:],
            "rewards": stretch["reward"][1:],
            "terminations": np.zeros(len(stretch) - 1, bool),
            "truncations": np.arange(1, len(stretch)) == len(stretch) - 1,
        }
        return EpisodeBuffer(**fields, infos={})

    with new_output(out) as folder:
        folder.mkdir()
        storage = MinariStorage.new(folder / "data", Box(-LIMIT, LIMIT, (SIZE,)), Box(0, 1, (VALVES,)))
        storage.update_metadata(
            {
                "dataset_id": out.name,
                "minari_version": minari.__version__,
                "box_o_flows": _provenance(recording, task) | {"observation": LAYOUT},
            }
        )
        storage.update_episodes(episode(stretch) for stretch in dataset.stretches())


def _columns(steps: Steps) -> Iterator[tuple[str, NDArray[Any]]]:
    for name in steps.dtype.names or ():
        names = _PARTS.get(name, [name])
        yield from zip(names, np.ascontiguousarray(steps[name].reshape(-1, len(names)).T), strict=True)


def _provenance(recording: Recording, task: Task | None) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "code_version": __version__,
        "relabelled_for": task and task.model_dump(mode="json"),
        "runs": [settings.model_dump(mode="json") for settings in recording.settings.values()],
        "problems": recording.problems,
    }
