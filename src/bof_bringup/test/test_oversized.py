"""Files that would take all memory or disk are refused with their cause, under a cap on memory."""

import resource
import struct
import zlib

import psutil
import pytest
import safetensors.numpy
import zstandard
from mcap.writer import CompressionType, Writer

from bof_agent.policy import load_policy
from bof_core import bag, yamlfile
from bof_core.errors import BofError
from bof_core.rig import Rig, load_rig
from bof_core.task import load_task
from bof_flow.scene import Scene
from bof_vision.images import read_frame

HEADROOM = 700 * 2**20
DEEP = "[" * 100_000
ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))


def refusal(read, path):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + HEADROOM, limits[1]))
    try:
        with pytest.raises(BofError) as caught:
            read(path)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    return str(caught.value)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**33)
    return path


@pytest.fixture(scope="module")
def packed_zeros():
    """Eight GiB in 256 kB."""
    block = struct.pack("<I", 2**17 << 3 | 2)[:3] + b"\0"  # one byte, 128 Ki times
    return zstandard.FRAME_HEADER + b"\0\x38" + block * 2**16


@pytest.mark.parametrize("read", [load_rig, load_task, lambda path: yamlfile.load(path, Scene)])
def test_typed_files(read, tmp_path):
    path = tmp_path / "typed.yaml"
    assert "limit of 256 KiB" in refusal(read, sparse(path))
    for text, cause in [("a: " + DEEP, "nested deeper"), (ALIASES, "expands to more")]:
        path.write_text(text)
        assert cause in refusal(read, path)


def test_images(tmp_path):
    def part(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = part(b"IHDR", struct.pack(">2I5B", 60_000, 60_000, 8, 2, 0, 0, 0))
    (tmp_path / "wide.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + part(b"IDAT", zlib.compress(bytes(99)))
    )
    assert "megapixels" in refusal(read_frame, tmp_path / "wide.png")
    assert "not a picture" in refusal(read_frame, sparse(tmp_path / "long.png"))


def test_policies(tmp_path):
    def read(path):
        load_policy(path, load_task("hover"), Rig())

    path = tmp_path / "policy.safetensors"
    assert "larger than 256 MiB" in refusal(read, sparse(path))
    for description, cause in [
        (DEEP, "nested too deeply"),
        ('{"version": 0, "architecture": {"width": 1e9}}', "width"),
    ]:
        path.write_bytes(safetensors.numpy.save({}, {"policy": description}))
        assert cause in refusal(read, path)


def mcap(path, message, compression=CompressionType.NONE):
    with path.open("wb") as file:
        writer = Writer(file, compression=compression)
        writer.start()
        schema = writer.register_schema("bof_msgs/msg/Settings", "ros2msg", b"")
        writer.add_message(writer.register_channel("/settings", "cdr", schema), 0, message, 0)
        writer.finish()
    return path


def test_bags(tmp_path, packed_zeros):
    (tmp_path / "file.mcap.zstd").write_bytes(packed_zeros)
    assert "1000 times its size" in refusal(bag.load, tmp_path / "file.mcap.zstd")
    assert "message of over 256 MiB" in refusal(bag.load, mcap(tmp_path / "message.mcap", packed_zeros))
    assert "not an MCAP file" in refusal(bag.load, sparse(tmp_path / "long.mcap"))

    for size, cause in [(2**33, "chunk past the limit of 256 MiB"), (2**28, "cannot be read")]:
        chunk = struct.pack("<16xQII4sQ", size, 0, 4, b"zstd", len(packed_zeros)) + packed_zeros
        (tmp_path / "chunk.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, len(chunk)) + chunk)
        assert cause in refusal(bag.load, tmp_path / "chunk.mcap")

    settings = struct.pack("<4sQI", b"\0\1\0\0", 1, len(DEEP) + 1) + DEEP.encode() + b"\0"
    assert "nested too deeply" in bag.load(mcap(tmp_path / "deep.mcap", settings)).problems[0]
