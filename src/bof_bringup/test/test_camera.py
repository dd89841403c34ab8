"""The Basler driver against pylon's emulator, and the camera node in a run."""

import contextlib
import importlib.util
import itertools
import sys
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest
from pypylon import genicam

from bof_bringup import cameras
from bof_core import bag
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.rig.camera import Camera
from bof_core.view import View
from bof_sim.render import ENCODING, Renderer
from bof_vision import basler
from bof_vision.detector import Detector, centres_px
from bof_vision.pixels import to_rgb

RIG = Rig.model_validate(
    {"camera": {"width_px": 640, "height_px": 400}, "control": {"max_command_age_s": 0.5}}
)
POSITION_M = np.array([(0.1, 0.6), (0.35, 0.35), (0.6, 0.02)])
SCENE = SimpleNamespace(position_m=POSITION_M, velocity_m_s=np.zeros(6), visible=[True] * 3)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


@pytest.fixture
def bench(monkeypatch):
    """A running camera. Frames are stamped `age_s` before their time."""
    monkeypatch.setattr(basler, "RETRY_S", 0.01)
    bench = SimpleNamespace(frames=[], age_s=0.0)

    def wait():
        time.sleep(0.005)
        return SCENE, time.time_ns() - round(bench.age_s * 1e9)

    def goes_on():
        count = len(bench.frames)
        eventually(lambda: len(bench.frames) > count + 1)

    bench.camera, bench.goes_on = cameras.EmulatedCamera(RIG, bench.frames.append, wait), goes_on
    with contextlib.closing(bench.camera):
        goes_on()
        yield bench


def test_frames_pass_through_pylon_bit_for_bit_with_fixed_settings(bench):
    renderer = Renderer(RIG)
    for frame in bench.frames[:2]:
        assert frame.encoding == ENCODING
        assert any((renderer.render(**vars(SCENE), tick=tick) == frame.pixels).all() for tick in range(20))
    assert (bench.frames[0].pixels != bench.frames[1].pixels).any()
    device = bench.camera.device
    assert (device.ExposureAuto.Value, device.GainAuto.Value, device.ExposureTime.Value) == (
        "Off",
        "Off",
        2000,
    )


def test_incomplete_frames_are_dropped_and_counted(bench):
    bench.camera.device.ForceFailedBufferCount.Value = 3
    bench.camera.device.ForceFailedBuffer.Execute()
    eventually(lambda: bench.camera.incomplete == 3)
    bench.goes_on()
    assert all(None not in Detector().find(frame.pixels, ENCODING) for frame in bench.frames)


def test_stale_frames_are_dropped_and_counted_and_the_cause_is_named(bench):
    bench.age_s = 5.0
    eventually(lambda: "too late" in bench.camera.problem)
    assert bench.camera.stale and all(np.diff([frame.exposure_ns for frame in bench.frames]) > 0)
    bench.age_s = 0.0
    bench.goes_on()
    assert not bench.camera.problem


def test_an_unplugged_camera_is_reopened_without_leaking(bench):
    def unplug():
        opened = bench.camera.opened
        bench.camera.device.FirePnPCallback.Execute()
        eventually(lambda: bench.camera.opened > opened)
        bench.goes_on()
        return psutil.Process().num_fds(), psutil.Process().num_threads()

    first = unplug()
    assert (np.min([unplug() for _ in range(5)][-2:], axis=0) <= first).all()


def test_a_camera_that_a_crash_left_locked_is_tried_until_it_opens(bench, monkeypatch):
    """The emulator cannot be locked, so the refusal that a GigE camera gives is raised in its place."""
    tries = []

    def locked(*_, **__):
        tries.append(1)
        raise genicam.RuntimeException(
            "The device is controlled by another application. : RuntimeException thrown"
        )

    with monkeypatch.context() as patch:
        patch.setattr(basler, "_create_device", locked)
        bench.camera.device.FirePnPCallback.Execute()
        eventually(lambda: len(tries) >= 3)
        assert bench.camera.problem == "the camera failed: The device is controlled by another application."
    bench.goes_on()


def test_after_a_stall_a_free_running_camera_gives_its_newest_frame(monkeypatch):
    create, frames, stalled = basler._create_device, [], threading.Event()
    monkeypatch.setattr(basler, "_create_device", lambda serial, emulated: create(serial, emulated=True))

    def on_frame(frame):
        frames.append(int(frame.pixels[0, 0]))  # the emulator's test picture moves on by one each frame
        if len(frames) == 2:
            time.sleep(0.6)
        elif len(frames) == 3:
            stalled.set()

    with contextlib.closing(basler.BaslerCamera(RIG, on_frame)):
        assert stalled.wait(60)
    assert 2 < (frames[2] - frames[1]) % 256 < 128


def test_a_setting_that_the_camera_refuses_is_named(monkeypatch):
    monkeypatch.setattr(cameras, "PATIENCE_S", 1.0)
    with pytest.raises(BofError, match="Width = 5000: it takes 1 to 4096"):
        cameras.grab_frames(Rig(camera=Camera(width_px=5000, height_px=100)), 1, lambda: SCENE)


def test_the_camera_is_chosen_by_serial_number():
    one, two = (SimpleNamespace(GetSerialNumber=lambda serial=serial: serial) for serial in ("21", "22"))
    assert basler.choose([one, two], "22") is two and basler.choose([one], "") is one
    for found, serial, cause in [
        ([], "", "no Basler"),
        ([one, two], "", "21, 22"),
        ([one], "22", "number 22"),
    ]:
        with pytest.raises(BofError, match=cause):
            basler.choose(found, serial)


def test_the_cameras_ticks_become_the_middle_of_the_exposure_on_the_hosts_clock(monkeypatch):
    """The emulator has no clock, so these are the features of a GigE camera that counts at 125 MHz."""
    monkeypatch.setattr(basler, "time", SimpleNamespace(time_ns=lambda: 1_700_000_000 * 10**9))
    values = {"GevTimestampControlLatch": 0, "GevTimestampValue": 10**10, "GevTimestampTickFrequency": 125e6}

    def feature(name):
        mode = genicam.RO if name in values else genicam.NI
        return SimpleNamespace(
            GetAccessMode=lambda: mode, GetValue=lambda: values[name], Execute=lambda: None
        )

    clock = basler.Clock(SimpleNamespace(GetNode=feature), exposure_s=0.002)
    assert clock.exposure_ns(10**10 + 6_250_000) == 1_700_000_000 * 10**9 + 51_000_000


def test_the_doctor_names_a_missing_ball():
    scene = SimpleNamespace(**vars(SCENE) | {"visible": [True, False, True]})
    checks = {name: (ok, detail) for name, ok, detail, _ in cameras.check_camera(RIG, lambda: scene)}
    assert checks["camera"][0] and checks["calibration"][0]
    assert checks["balls seen"] == (False, "orange in 100%, purple in 0%, green in 100% of the frames")


def test_a_run_records_one_keyframe_for_each_episode(graph):
    control = {"episode_steps": 60, "reset_steps": 20}
    run = graph(
        "--episodes", 3, "--speed", 0, "--no-learn", "--policy", "scripted", config={"control": control}
    )
    assert max(run.result()["unseen"].values()) < 0.05
    steps, view = bag.load(run.folder.bag).steps, View.of(Rig())
    keyframes = list(bag.keyframes(run.folder.bag))
    pictured = [steps[steps["exposure_ns"] == stamp_ns][0] for stamp_ns, _ in keyframes]
    assert [step["episode"] for step in pictured] == [0, 1, 2]
    for step, (_, jpeg) in zip(pictured, keyframes, strict=True):
        found = Detector(view).find(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), "bgr8")
        assert view.to_box(centres_px(found))[step["seen"]] == pytest.approx(
            step["position_m"][step["seen"]], abs=0.001
        )


BUMPED = """
import dataclasses
import numpy as np

def open_camera(node, on_frame):
    from bof_bringup import ros_emulated_camera

    def bumped(frame):
        shift = 12 * (node.folder.path / "bumped").exists()
        on_frame(dataclasses.replace(frame, pixels=np.roll(frame.pixels, shift, axis=1)))

    return ros_emulated_camera.open_camera(node, bumped)

if __name__ == "__main__":
    from bof_bringup import cli, graph

    def plan(*arguments, usual=graph.plan):
        nodes = usual(*arguments)
        next(node for node in nodes if node.name == "camera").parameters["source"] = "bumped:open_camera"
        return [node for node in nodes if node.name != "monitor"]

    graph.plan = plan
    cli.main()
"""


def test_a_bumped_camera_pauses_the_run_with_the_valves_closed(tmp_path, graph, probe, monkeypatch):
    from bof_msgs.msg import ValveState

    (tmp_path / "bumped.py").write_text(BUMPED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setitem(graph.__globals__, "BOF", [sys.executable, "-m", "bumped"])
    control = {"reset_steps": 10_000, "burst_probability": 1, "max_command_age_s": 0.5}
    config = {"camera": {"width_px": 960, "height_px": 600}, "control": control}
    run = graph("--rig", "emulated", "--no-learn", "--policy", "scripted", config=config).wait_until(
        "running"
    )
    valves = probe(run).watch(ValveState, "valves/state")
    run.wait_for(lambda: valves[-1].openings.any())
    (run.folder.path / "bumped").touch()
    run.wait_until("has moved")
    run.wait_for(lambda: not valves[-1].openings.any())
    heard = len(valves)
    run.wait_for(lambda: len(valves) > heard + 5)
    assert not any(state.openings.any() for state in valves[heard:])
    (run.folder.path / "bumped").unlink()
    run.wait_for(lambda: valves[-1].openings.any())


def test_an_image_topic_says_what_it_needs(tmp_path, monkeypatch):
    (tmp_path / "cv_bridge.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with pytest.raises(BofError, match=r"needs cv_bridge.*full ROS 2"):
        cameras.grab_frames(Rig(camera=Camera(topic="/webcam/image")), 1)


@pytest.mark.skipif(not importlib.util.find_spec("cv_bridge"), reason="needs upstream's cv_bridge")
@pytest.mark.parametrize(("encoding", "best_effort"), [("bayer_rggb8", False), ("bgra8", True)])
def test_frames_of_an_image_topic_are_converted_and_thinned(probe, encoding, best_effort):
    from cv_bridge import CvBridge
    from rclpy.qos import qos_profile_sensor_data
    from rclpy.time import Time
    from sensor_msgs.msg import Image

    rig = Rig(camera=Camera(topic="/webcam/image", width_px=640, height_px=400))
    node = probe(
        SimpleNamespace(folder=SimpleNamespace(read_settings=lambda: SimpleNamespace(namespace="")))
    ).node
    pixels = Renderer(rig).render(**vars(SCENE))
    if encoding == "bgra8":
        pixels = cv2.cvtColor(to_rgb(pixels, ENCODING), cv2.COLOR_RGB2BGRA)
    image, ticks = CvBridge().cv2_to_imgmsg(pixels, encoding), itertools.count(1)
    publisher = node.create_publisher(Image, rig.camera.topic, qos_profile_sensor_data if best_effort else 1)

    def publish():
        image.header.stamp = Time(nanoseconds=next(ticks) * 25_000_000).to_msg()
        publisher.publish(image)

    node.create_timer(0.025, publish)
    _, frames = cameras.grab_frames(rig, 8)
    assert np.median(np.diff([frame.exposure_ns for frame in frames])) >= 50_000_000
    view = View.of(rig)
    assert view.to_box(
        centres_px(Detector(view).find(frames[0].pixels, frames[0].encoding))
    ) == pytest.approx(POSITION_M, abs=0.002)
