"""One row for each episode in an array of step records."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bof_core.rig import BALLS
from bof_core.steps import End, Phase, Steps, acted

FINAL_EPISODES = 5
"""A run's score is the mean of this many last episodes."""

EPISODE = np.dtype(
    [
        ("run_id", "u8"),
        ("episode", "u4"),
        ("policy_index", "u1"),
        ("start", "i8"),  # its records, bursts included, are steps[start:stop]
        ("stop", "i8"),
        ("complete", "?"),  # it has step 0, and ran to its time limit
        ("end", "u1"),  # an End; NONE if the recording stops first
        ("steps", "i8"),  # records of the policy's actions
        ("score", "f8"),  # their mean reward; 0 if there are none
        ("missed", "i8"),  # steps up to the last one that have no record
        ("gaps", "i8"),  # places where a frame, a command or a message was missed
        ("unseen", "f8", (len(BALLS),)),  # the share of `steps` in which each ball was not seen
    ]
)


def episode_table(steps: Steps) -> NDArray[Any]:
    """The episodes of records that are in order."""
    first = np.ones(len(steps), bool)
    first[1:] = (steps["run_id"][1:] != steps["run_id"][:-1]) | (
        steps["episode"][1:] != steps["episode"][:-1]
    )
    starts = np.flatnonzero(first)
    table: NDArray[Any] = np.zeros(len(starts), EPISODE)
    table["start"], table["stop"] = starts, np.append(starts, len(steps))[1:]
    for name in ("run_id", "episode", "policy_index"):
        table[name] = steps[name][starts]
    table["end"] = steps["end"][table["stop"] - 1]
    for row in table:
        records = steps[row["start"] : row["stop"]]
        counted, number = acted(records), records["step"]
        has_step_0 = ((records["phase"] == Phase.ACTIVE) & (number == 0)).any()
        row["complete"] = has_step_0 and row["end"] == End.TIME_LIMIT
        if counted.any():
            row["steps"] = np.count_nonzero(counted)
            row["score"] = np.nan_to_num(records["reward"][counted]).mean(dtype=np.float64)
            row["missed"] = int(number[counted][-1]) - np.count_nonzero(counted)
            jumped = np.diff(number[counted], prepend=0) != 1
            row["gaps"] = np.count_nonzero(jumped | records["gap"][counted])
            row["unseen"] = [1 - seen[counted].mean() for seen in records["seen"].T]
    return table
