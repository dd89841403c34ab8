import numpy as np
import pytest
from rosbags import rosbag2

from bof_core.bag import BagWriter, topics
from bof_core.episode import Episodes, Sensed
from bof_core.rig import Rig
from bof_core.run import RunSettings
from bof_core.steps import serialise
from bof_core.task import load_task

RIG = Rig(control={"episode_steps": 30, "reset_steps": 5})


def _new_run(task="hover", **changes):
    return RunSettings(**{"task": load_task(task), "rig": RIG} | changes)


def _play(run, episodes=3, dropped=0.0):
    """Records of random frames, and the live observation at each by its sequence number."""
    rng, machine = np.random.default_rng(run.seed), Episodes(run.rig, run.task, run.run_id, run.seed)
    records, observations, frame = [], {}, 0
    for _ in range(episodes):
        machine.begin()
        while machine.running:
            frame += 1 + (rng.random() < dropped)
            position_m, seen = rng.uniform(0.02, 0.68, (3, 2)), rng.random(3) < 0.9
            exposure_ns = round(frame * run.rig.control.period_s * 1e9)
            records.append(machine.sense(Sensed(exposure_ns, position_m, seen, rng.uniform(2e5, 6e5))))
            observations[machine.sequence - 1] = machine.observation()
            if machine.wants_action:
                machine.act(rng.uniform(-0.5, 1.5, 9))
            elif machine.running:
                machine.burst()
    return np.concatenate(records), observations


def _record(folder, run, steps=None, **options):
    steps = _play(run)[0] if steps is None else steps
    with BagWriter(folder, run, **options) as writer:
        writer.add_steps(steps)
    return steps


def _foreign_bag(folder, run, steps, plugin="SQLITE3", mode="NONE", version=9, definition=None):
    """As another recorder writes it: under a namespace, with another topic mixed in."""
    writer = rosbag2.Writer(folder, version=version, storage_plugin=rosbag2.StoragePlugin[plugin])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:

        def connect(name, type_name, definition=None):
            topic = topics.describe(name, type_name)
            qos = rosbag2.metadata.parse_qos(topic.qos)
            details = {"msgdef": definition or topic.definition, "rihs01": topic.type_hash}
            return writer.add_connection(name, type_name, offered_qos_profiles=qos, **details)

        other = connect("/chatter", "std_msgs/msg/Bool")
        writer.write(other, 0, b"\0\1\0\0\1")
        if run:
            writer.write(connect("/lab/settings", topics.SETTINGS_TYPE), 0, topics.pack_settings(run))
        if steps is not None:
            ours = connect("/lab/steps", topics.STEP_TYPE, definition)
            for row in range(len(steps)):
                writer.write(ours, row, serialise(steps[row : row + 1]))
                writer.write(other, row, b"\0\1\0\0\1")


@pytest.fixture(scope="session")
def new_run():
    return _new_run


@pytest.fixture(scope="session")
def play():
    return _play


@pytest.fixture(scope="session")
def record():
    return _record


@pytest.fixture(scope="session")
def foreign_bag():
    return _foreign_bag
