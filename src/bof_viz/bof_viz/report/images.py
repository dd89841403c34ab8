"""Finds an episode's camera pictures in a bag: its keyframe, and camera/image_raw if that was recorded."""

import contextlib
import io
import struct
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from bof_core.bag.storage import Topic, messages, storage_files
from bof_core.bag.topics import STEP_TYPE
from bof_core.steps import Steps

_TOPICS = {
    "camera/keyframe": "sensor_msgs/msg/CompressedImage",
    "camera/image_raw": "sensor_msgs/msg/Image",
}
_STAMP = struct.Struct("<4xiI")  # both types begin with a header


def nearest_pictures(
    path: Path, namespace: str, records: Steps, wanted_rows: list[int]
) -> dict[int, Image.Image]:
    """For each wanted row of an episode's records, the picture of the nearest row that has one, by row."""
    topics = {(f"{namespace}/{name}", kind) for name, kind in _TOPICS.items()}
    rows = {stamp_ns: row for row, stamp_ns in enumerate(records["exposure_ns"].tolist())}
    first, begun = records[:1].tobytes(), False
    best: dict[int, tuple[int, Topic, bytes]] = {}
    for file in reversed(storage_files(path)):  # the episode is at or near the end
        for topic, _, data in messages(file, report=lambda _: None):
            if topic.type_name == STEP_TYPE:
                begun = begun or data.startswith(first, 4)
            elif topic[:2] in topics and len(data) > _STAMP.size:
                seconds, nanoseconds = _STAMP.unpack_from(data)
                if (row := rows.get(seconds * 10**9 + nanoseconds)) is not None:
                    for wanted in wanted_rows:
                        if wanted not in best or abs(row - wanted) < abs(best[wanted][0] - wanted):
                            best[wanted] = row, topic, data
        if begun:
            break
    pictures = {}
    for row, topic, data in sorted(set(best.values())):
        with contextlib.suppress(OSError, ValueError, Image.DecompressionBombError):  # then it is drawn
            pictures[row] = _decoded(topic, data)
    return pictures


@cache
def _typestore() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


def _decoded(topic: Topic, data: bytes) -> Image.Image:
    message = _typestore().deserialize_cdr(data, topic.type_name)
    if topic.name.endswith("keyframe"):
        return Image.open(io.BytesIO(message.data), formats=["JPEG", "PNG"]).convert("RGB")
    return Image.frombytes("RGB", (message.width, message.height), message.data.tobytes())  # always rgb8
