import hashlib
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, Writer
from rosbags import rosbag2
from rosbags.highlevel import AnyReader

from bof_core.bag import BagWriter, keyframes, load, topics
from bof_core.bag.dataset import select, windows
from bof_core.bag.repair import repair
from bof_core.bag.storage import messages
from bof_core.errors import BofError
from bof_core.run import RunSettings
from bof_core.steps import End, acted, serialise

RECORDS = 36  # in each episode


def digests(folder):
    return {file.name: hashlib.sha256(file.read_bytes()).digest() for file in folder.glob("*.mcap")}


def decoded(folder):
    """The messages by topic, as an independent reader decodes them from the bag's own definitions."""
    found = {}
    with AnyReader([folder]) as reader:
        for connection, _, data in reader.messages():
            found.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    return found


def test_a_bag_gives_back_its_steps_and_settings_however_it_is_named(new_run, record, tmp_path):
    run = new_run()
    steps = record(tmp_path / "bag", run)
    for path in ["", "bag", "bag/bag_0.mcap", "bag/metadata.yaml"]:
        recording = load(tmp_path / path)
        assert recording.steps.tobytes() == steps.tobytes()
        assert (recording.settings, recording.problems) == ({run.run_id: run}, [])
    assert recording.episodes["complete"].all() and recording.episodes["steps"].tolist() == [30] * 3
    assert recording.episodes["score"] == pytest.approx(steps["reward"][acted(steps)].reshape(3, 30).mean(1))
    assert recording.episodes["unseen"] == pytest.approx(
        1 - steps["seen"][acted(steps)].reshape(3, 30, 3).mean(1)
    )


def test_another_reader_decodes_the_bag(new_run, record, tmp_path):
    run = new_run(namespace="/left", speed=0)
    steps = record(tmp_path / "bag", run)
    found = decoded(tmp_path / "bag")
    assert RunSettings.from_json(found["/left/settings"][0].json, "") == run
    assert np.array_equal([step.action for step in found["/left/steps"]], steps["action"])
    assert [step.end for step in found["/left/steps"]] == steps["end"].tolist()
    with rosbag2.Reader(tmp_path / "bag") as reader:
        assert {c.ext.offered_qos_profiles[0].durability.name for c in reader.connections} == {
            "TRANSIENT_LOCAL"
        }
        assert reader.duration == pytest.approx(len(steps) * 0.05e9)


def test_keyframes_come_back(new_run, tmp_path):
    store = topics._typestore()
    header = store.types["std_msgs/msg/Header"](store.types["builtin_interfaces/msg/Time"](3, 4), "camera")
    image = store.types[topics.IMAGE_TYPE](header, "jpeg", np.frombuffer(b"picture", np.uint8))
    with BagWriter(tmp_path, new_run()) as writer:
        writer.add("camera/keyframe", topics.IMAGE_TYPE, bytes(store.serialize_cdr(image, topics.IMAGE_TYPE)))
    assert list(keyframes(tmp_path)) == [(3_000_000_004, b"picture")]


def test_a_long_recording_is_split_into_files_that_each_stand_alone(new_run, play, record, tmp_path):
    run = new_run()
    steps = record(tmp_path / "bag", run, play(run, 12)[0], split_bytes=1)
    assert set(digests(tmp_path / "bag")) == {f"bag_{number}.mcap" for number in range(12)}
    assert load(tmp_path).steps.tobytes() == steps.tobytes()
    last = load(tmp_path / "bag/bag_11.mcap")
    assert last.settings == {run.run_id: run} and last.episodes[["episode", "complete"]].tolist() == [
        (11, True)
    ]
    assert len(decoded(tmp_path / "bag")["/steps"]) == len(steps)


def test_resuming_adds_a_file_and_leaves_the_old_ones(new_run, record, tmp_path):
    first, second = new_run(), new_run(seed=1)
    old = record(tmp_path / "bag", first)
    before = digests(tmp_path / "bag")
    new = record(tmp_path / "bag", second)
    assert before.items() < digests(tmp_path / "bag").items()
    assert load(tmp_path).steps.tobytes() == old.tobytes() + new.tobytes()
    assert len(decoded(tmp_path / "bag")["/steps"]) == len(old) + len(new)


def test_steps_count_once_however_often_and_in_whatever_order_they_are_given(new_run, record, tmp_path):
    run = new_run()
    steps = record(tmp_path / "whole", run)
    record(tmp_path / "late", run, steps[40:])
    record(tmp_path / "early", run, steps[:60])
    for names in (["whole", "whole"], ["late", "early"], ["late", "whole", "early"]):
        recording = load([tmp_path / name for name in names])
        assert recording.steps.tobytes() == steps.tobytes() and not recording.problems


WRITE_FOREVER = """
import sys, numpy as np
from bof_core.bag import BagWriter, load
from bof_core.errors import BofError
source = load(sys.argv[1])
steps, writer = source.steps.copy(), BagWriter(sys.argv[2], *source.settings.values())
try:
    while True:
        writer.add_steps(steps)
        print(flush=True)
        steps["sequence"] += len(steps)
        steps["episode"] += 3
except BofError as error:
    writer.close()
    sys.exit(str(error))
"""


def start_writer(tmp_path, **options):
    command = [sys.executable, "-B", "-c", WRITE_FOREVER, tmp_path / "source", tmp_path / "bag"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def test_every_complete_episode_outlives_a_killed_writer(new_run, record, tmp_path):
    record(tmp_path / "source", new_run())
    with start_writer(tmp_path) as writer:
        try:
            assert writer.stdout.readline()
            assert load(tmp_path / "bag").episodes["complete"].sum() >= 3  # while it is being written
        finally:
            writer.send_signal(signal.SIGKILL)
        written = 3 * (1 + len(writer.stdout.readlines()))
    (tmp_path / "bag/metadata.yaml").unlink()
    recording, before = load(tmp_path / "bag"), digests(tmp_path / "bag")
    assert recording.episodes["complete"].sum() >= written
    assert "unfinished" in recording.problems[0]

    count, lost = repair(tmp_path / "bag", tmp_path / "sound")
    assert (count, lost) == (len(recording.steps) + 1, recording.problems)
    assert len(decoded(tmp_path / "sound")["/steps"]) == len(recording.steps)
    assert not load(tmp_path / "sound").problems and digests(tmp_path / "bag") == before
    with pytest.raises(BofError, match="exists already"):
        repair(tmp_path / "bag", tmp_path / "sound")


def test_a_write_that_fails_is_an_error_and_what_was_written_loads(new_run, record, tmp_path):
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))  # noqa: E731
    record(tmp_path / "source", new_run())
    with start_writer(tmp_path, preexec_fn=limit) as writer:
        lines, error = writer.communicate()
    assert error.startswith("cannot write the bag") and error.count("\n") == 1
    assert load(tmp_path / "bag").episodes["complete"].sum() >= 3 * len(lines) > 0


@pytest.fixture(scope="module")
def growing(new_run, play, tmp_path_factory):
    """A bag's bytes, its steps, and the file's size when each episode had been written."""
    folder, run = tmp_path_factory.mktemp("growing") / "bag", new_run()
    steps, sizes = play(run, 4)[0], []
    with BagWriter(folder, run) as writer:
        for episode in [steps[:0], *np.split(steps, 4)]:
            writer.add_steps(episode)
            sizes.append((folder / "bag_0.mcap").stat().st_size)
    return lambda: ((folder / "bag_0.mcap").read_bytes(), steps, sizes, folder.parent / "damaged.mcap")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data(), zeros=st.sampled_from([0, 5000]))
def test_a_file_cut_off_anywhere_keeps_the_episodes_before_the_cut(growing, data, zeros):
    content, steps, sizes, file = growing()
    cut = data.draw(st.integers(sizes[0], sizes[-1]))
    file.write_bytes(content[:cut] + bytes(zeros))
    recording = load(file)
    assert recording.episodes["complete"].sum() >= sum(size <= cut for size in sizes[1:])
    assert steps.tobytes().startswith(recording.steps.tobytes()) and recording.problems


@settings(derandomize=True, deadline=None, max_examples=150)
@given(data=st.data(), flip=st.integers(1, 255))
def test_a_damaged_byte_costs_at_most_one_episode_and_changes_no_step(growing, data, flip):
    content, steps, sizes, file = growing()
    damaged = bytearray(content)
    edge = data.draw(st.sampled_from(sizes))  # where the records' own headers are
    damaged[data.draw(st.integers(sizes[0], len(content) - 1) | st.integers(edge, edge + 60))] ^= flip
    file.write_bytes(damaged)
    recording = load(file)
    assert recording.steps.tobytes() == steps[recording.steps["sequence"]].tobytes()
    assert recording.episodes["complete"].sum() >= 3
    assert len(recording.steps) == len(steps) or recording.problems


def test_lost_messages_are_reported_and_no_history_spans_them(new_run, play, record, tmp_path):
    run = new_run()
    record(tmp_path, run, np.delete(play(run)[0], [0, 1, 50, 51, 52, 3 * RECORDS - 1]))
    recording = load(tmp_path)
    assert recording.problems == [
        f"run {run.run_id}: its first 2 step messages are not in the bag",
        f"run {run.run_id}: 3 step messages were lost, in 1 place(s)",
    ]
    table = recording.episodes[["complete", "missed", "gaps"]].tolist()
    assert table == [(True, 0, 0), (True, 3, 1), (False, 0, 0)]
    stretches = list(select(recording).stretches())
    assert [len(stretch) for stretch in stretches] == [31, 9, 19, 30]
    assert all(np.isin(np.diff(windows(stretch)["step"]), [0, 1]).all() for stretch in stretches)


def test_an_episode_without_step_0_or_its_time_limit_is_incomplete(new_run, play, record, tmp_path):
    run = new_run()
    steps = play(run)[0]
    steps["end"][2 * RECORDS - 1] = End.STOPPED
    record(tmp_path, run, steps[6:])
    assert load(tmp_path).episodes[["complete", "steps"]].tolist() == [(False, 30), (False, 29), (True, 30)]


@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
@pytest.mark.parametrize(("plugin", "version"), [("SQLITE3", 8), ("MCAP", 9)])
def test_bags_of_other_recorders_load_and_can_be_repaired(
    new_run, play, foreign_bag, tmp_path, plugin, version, mode
):
    run = new_run()
    steps = play(run)[0]
    foreign_bag(tmp_path / "theirs", run, steps, plugin, mode, version)
    repair(tmp_path / "theirs", tmp_path / "ours")
    for name in ("theirs", "ours"):
        recording = load(tmp_path / name)
        assert recording.steps.tobytes() == steps.tobytes()
        assert (recording.settings, recording.problems) == ({run.run_id: run}, [])
    assert len(decoded(tmp_path / "ours")["/chatter"]) == len(steps) + 1


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"compression": CompressionType.LZ4}])
def test_mcap_loads_without_chunks_and_with_lz4(new_run, play, tmp_path, options):
    steps = play(new_run())[0]
    writer = Writer(str(tmp_path / "a.mcap"), **options)
    writer.start()
    channel = writer.register_channel("/steps", "cdr", writer.register_schema(topics.STEP_TYPE, "", b""))
    for row in range(len(steps)):
        writer.add_message(channel, row, serialise(steps[row : row + 1]), row)
    writer.finish()
    recording = load(tmp_path)
    assert recording.steps.tobytes() == steps.tobytes()
    assert "its settings are not in the bag" in recording.problems[0]


@pytest.mark.parametrize("mode", ["NONE", "FILE"])
def test_a_database_that_was_cut_off_keeps_its_first_episodes(new_run, play, foreign_bag, tmp_path, mode):
    run = new_run()
    steps = play(run, 80)[0]
    foreign_bag(tmp_path / "bag", run, steps, mode=mode)
    (file,) = (tmp_path / "bag").glob("bag.*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    recording = load(file)
    assert recording.episodes["complete"].sum() >= 20 and "cut off" in recording.problems[0]
    assert steps.tobytes().startswith(recording.steps.tobytes())


def test_what_is_not_a_bag_of_ours_is_refused_with_the_cause(new_run, play, foreign_bag, tmp_path):
    foreign_bag(tmp_path / "chatter", None, None)
    foreign_bag(tmp_path / "future", None, play(new_run())[0], definition="uint64 run_id\nfloat32 reward\n")
    (tmp_path / "empty").mkdir()
    for name in ("notes.txt", "text.mcap", "text.db3", "text.mcap.zstd"):
        (tmp_path / name).write_text("This is no recording. " * 10)
    for name, cause in {
        "absent": "no such run",
        "empty": "holds no bag",
        "notes.txt": "is not a bag",
        "text.mcap": "is not an MCAP file",
        "text.db3": "not a database",
        "text.mcap.zstd": "holds no steps",
        "chatter": "holds no steps",
        "future": "another version of bof_msgs/msg/Step",
    }.items():
        with pytest.raises(BofError, match=cause):
            load(tmp_path / name)
    with pytest.raises(BofError, match="no message that can be read"):
        repair(tmp_path / "text.mcap", tmp_path / "out")
    assert not list(tmp_path.glob("*out*"))


def test_log_times_never_run_backwards(new_run, record, tmp_path):
    for run in (new_run(speed=0), new_run(), new_run(rig_kind="twin")):
        record(tmp_path, run)
    times = [log_ns for file in sorted(tmp_path.glob("*.mcap")) for _, log_ns, _ in messages(file, print)]
    assert times == sorted(times)
