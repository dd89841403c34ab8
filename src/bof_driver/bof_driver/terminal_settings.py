"""The objects that are set on each kind of terminal before it may run, whatever it had stored."""

import struct
from typing import NamedTuple

from bof_core.rig.bus import Model, Valves

INPUT_ASSIGNMENT = 0x1C13
CURRENT_INPUT_PDOS = (0x1A00, 0x1A01, 0x1A02, 0x1A03)
"""Status and info data of both channels of an EL2535; by default it sends only the status."""

CHANNEL_BYTES = {"coupler": (0, 0), "current": (4, 6), "voltage": (2, 0), "input": (0, 4)}
"""Process data of one channel, out and in."""


class Setting(NamedTuple):
    name: str
    object: int
    subindex: int
    value: bytes


def channel_settings(model: Model, channel: int, valves: Valves) -> list[Setting]:
    """`channel` counts from 0."""
    fields = {
        "current": [
            ("current limit", 0x10, "B", max(valves.limit_percent(model), 1) if model.nominal_a else 0),
            ("dithering", 0x03, "B", 0),
            ("polarity", 0x04, "B", 0),
            ("watchdog action", 0x05, "B", 0),  # go to the default output
            ("default output", 0x0D, "h", 0),
            ("offset", 0x0B, "h", 0),
            ("gain", 0x0C, "i", 0x10000),
            (
                "info data",
                0x21,
                "B",
                32 * channel,
            ),  # this channel's actual current; the default is the first's
        ],
        "voltage": [
            ("user scale", 0x01, "B", 0),
            ("presentation", 0x02, "B", 0),
            ("watchdog action", 0x05, "B", 0),
            ("user calibration", 0x07, "B", 0),
            ("default output", 0x13, "h", 0),
        ],
        "input": [("user scale", 0x01, "B", 0), ("presentation", 0x02, "B", 0)],
    }[model.role]
    return [
        Setting(name, 0x8000 + 0x10 * channel, subindex, struct.pack("<" + layout, value))
        for name, subindex, layout, value in fields
    ]
