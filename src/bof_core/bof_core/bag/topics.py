"""Describes topics as rosbag2 stores them, and packs the messages that have no fixed size."""

import re
import struct
from functools import cache
from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from bof_core.bag.storage import Topic
from bof_core.run import RunSettings
from bof_core.steps import INTERFACES

STEP_TYPE = "bof_msgs/msg/Step"
SETTINGS_TYPE = "bof_msgs/msg/Settings"
IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"

_LATCHED_DEPTHS = {STEP_TYPE: 4096, SETTINGS_TYPE: 1}  # as bof_core.ros offers them
_SETTINGS_HEAD = struct.Struct("<4sQI")  # CDR header, run id, length of the text with its NUL


def describe(name: str, type_name: str) -> Topic:
    """A topic of one of our types, or of one of ROS's standard types."""
    store = _typestore()
    forever = {"sec": 9223372036, "nsec": 854775807}
    qos = {
        "history": "keep_last",
        "depth": _LATCHED_DEPTHS.get(type_name, 50),
        "reliability": "reliable",
        "durability": "transient_local" if type_name in _LATCHED_DEPTHS else "volatile",
        "deadline": forever,
        "lifespan": forever,
        "liveliness": "automatic",
        "liveliness_lease_duration": forever,
        "avoid_ros_namespace_conventions": False,
    }
    definition = store.generate_msgdef(type_name, ros_version=2)[0]
    return Topic(name, type_name, definition, "ros2msg", dump_yaml([qos]), store.hash_rihs01(type_name))


def has_our_layout(topic: Topic) -> bool:
    """False where the bag's own definition of one of our types has other fields than today's."""
    ours = (INTERFACES / "msg" / f"{topic.type_name.rpartition('/')[2]}.msg").read_text()
    return topic.definition_format != "ros2msg" or _fields(topic.definition) in ([], _fields(ours))


def pack_settings(settings: RunSettings) -> bytes:
    text = settings.model_dump_json().encode() + b"\0"
    return _SETTINGS_HEAD.pack(b"\0\1\0\0", settings.run_id, len(text)) + text


def unpack_settings(message: bytes, source: str) -> RunSettings:
    return RunSettings.from_json(message[_SETTINGS_HEAD.size :].partition(b"\0")[0], source)


def unpack_image(message: bytes) -> tuple[int, bytes]:
    image = _typestore().deserialize_cdr(message, IMAGE_TYPE)
    return image.header.stamp.sec * 10**9 + image.header.stamp.nanosec, image.data.tobytes()


def dump_yaml(data: Any) -> str:
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.default_flow_style = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(data, text)
    return text.getvalue()


def _fields(definition: str) -> list[tuple[str, str]]:
    return re.findall(r"(?m)^[ \t]*([\w\[\]/]+)[ \t]+([a-z]\w*)", definition)


@cache
def _typestore() -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (INTERFACES / "msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text(), f"bof_msgs/msg/{file.stem}"))
    return store
