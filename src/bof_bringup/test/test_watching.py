"""The live page and the report in Chromium, and the rviz and rqt files against the running graph."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from ruamel.yaml import YAML

from bof_bringup.viewers import RVIZ_FILE, viewer_command

MARKUP = "<img src=x onerror=alert(1)><i>&amp;"
SHORT = {"control": {"episode_steps": 30, "reset_steps": 5}}
LOCKSTEP = ("--speed", 2)  # a busy machine then slows the rig, and cuts no episode short
FROZEN = ("--policy", "scripted", "--no-learn", *LOCKSTEP)

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """Afterwards, it must have had no script error, dialog or blocked content."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, trouble = browser.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line.text))
        yield page
        assert not trouble


def url_of(run):
    return run.wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+/", run.stderr))[0]


def test_a_run_is_watched_live_and_then_reported_with_its_names_as_text(graph, page, tmp_path):
    task = tmp_path / "task.yaml"
    task.write_text(
        json.dumps({"name": f"</title>{MARKUP}", "reward": [{"term": "height", "ball": "orange"}]})
    )
    run, requests = graph(*LOCKSTEP, task=str(task), name=MARKUP, config=SHORT), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := url_of(run))
    expect(page.locator("#task")).to_have_text(f"</title>{MARKUP}")
    expect(page.locator("#run")).to_have_text(MARKUP)
    expect(page.locator("#source")).to_contain_text("Simulated twin")
    expect(page.locator("#camera")).to_be_visible()
    expect(page.locator("#valves > div")).to_have_text([re.compile(r"\d+%$")] * 9)
    expect(page.locator("#pressure")).to_have_text(re.compile(r"[3-6]\.\d\d bar"))
    expect(page.locator("#score")).to_have_text(re.compile(r"episode \d+ scored [01]\.\d\d"))
    expect(page.locator("#curve .dots")).to_have_attribute("d", re.compile(r"^M[\d.]+ [\d.]+"))
    expect(page.locator("#health tr")).to_have_count(8)
    for value in [
        "loop_rate_hz",
        "latency_ms",
        "missed_steps",
        "bus_state",
        "frames_dropped",
        "update_rate_hz",
        "policy_age_s",
        "free_disk_gb",
    ]:
        expect(page.locator("#health")).to_contain_text(value)
    assert page.locator("i, img:not(#camera)").count() == 0
    run.process.send_signal(signal.SIGINT)
    expect(page.locator("#status")).to_contain_text("No connection")
    page.goto("about:blank")
    assert all(request.startswith(url) for request in requests)

    episodes = run.result()["episodes"]
    alone = shutil.copy(run.folder.report, tmp_path / "alone.html")
    requests.clear()
    page.goto(alone.as_uri())
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#runs td")).to_contain_text(
        [MARKUP, f"</title>{MARKUP}", "Simulated", "0", str(episodes)]
    )
    assert page.locator("i, img:not(figure > img)").count() == 0
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 1000)") == [True] * 5
    assert requests == [alone.as_uri()]
    assert_the_animation_shows_the_last_episode(page, run)


def assert_the_animation_shows_the_last_episode(page, run):
    from bof_core.bag import load

    recording = load(run.folder.path)
    last = recording.steps[recording.episodes[recording.episodes["complete"]][-1]["stop"] - 1]
    page.locator(".player input").fill("1.5")
    expect(page.locator(".player button")).to_have_text("Play")
    shown_mm = page.locator(".player circle").evaluate_all(
        "(all) => all.map((c) => [c.cx.animVal.value, 700 - c.cy.animVal.value])"
    )
    assert shown_mm == pytest.approx(1e3 * last["position_m"], abs=6)


def test_rviz_and_rqt_find_what_their_files_name_and_no_viewer_holds_up_control(graph, probe):
    import bof_msgs.msg
    from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy
    from sensor_msgs.msg import Image
    from visualization_msgs.msg import MarkerArray

    from bof_bringup.ros_rqt import perspective

    run = graph(*FROZEN, "--namespace", "/bench", task="reach", config=SHORT).wait_until()
    tool = probe(run)
    run.wait_for(lambda: ("monitor", "/bench") in tool.node.get_node_names_and_namespaces())

    def heard():
        return {topic for topic, _ in tool.node.get_subscriber_names_and_types_by_node("monitor", "/bench")}

    run.wait_for(lambda: heard() == {"/diagnostics"})

    manager = YAML(typ="safe").load(RVIZ_FILE)["Visualization Manager"]
    kinds = {"MarkerArray": MarkerArray, "Image": Image, "TF": None}
    received = {}
    for display in manager["Displays"]:
        if kind := kinds[display["Class"].removeprefix("rviz_default_plugins/")]:
            topic = {key: str(value).upper().replace(" ", "_") for key, value in display["Topic"].items()}
            qos = QoSProfile(
                depth=int(topic["Depth"]),
                history=HistoryPolicy[topic["History Policy"]],
                reliability=ReliabilityPolicy[topic["Reliability Policy"]],
                durability=DurabilityPolicy[topic["Durability Policy"]],
            )
            # Only the right name, type and QoS bring a message.
            received[kind] = tool.watch(kind, display["Topic"]["Value"], qos)
    arrays = received[MarkerArray]
    parts = {"box", "nozzles", "source", "jets", "balls", "trails", "targets", "reward"}
    run.wait_for(lambda: {marker.ns for marker in arrays[-1].markers} == parts)
    run.wait_for(
        lambda: any(p.y > 0.1 for marker in arrays[-1].markers if marker.ns == "jets" for p in marker.points)
    )
    assert {m.header.frame_id for m in arrays[-1].markers} == {
        f"bench/{manager['Global Options']['Fixed Frame']}"
    }
    assert received[Image][0].header.frame_id == "bench/camera_optical"

    text, topics = perspective("/bench")
    types = dict(tool.node.get_topic_names_and_types())
    plotted = re.findall(r"'(/[\w/]+)/(\w+)(?:\[\d\])?'", text)
    assert len(plotted) == 11
    assert {topic for topic, _ in plotted} == topics
    for topic, field in plotted:
        kind = getattr(bof_msgs.msg, types[topic][0].removeprefix("bof_msgs/msg/"))
        assert kind.get_fields_and_field_types()[field].startswith("float")

    def control_goes_on():
        steps = int(run.status()["values"]["steps"])
        run.wait_for(lambda: int(run.status()["values"]["steps"]) > steps + 30)

    address = urlsplit(url_of(run))
    with socket.create_connection((address.hostname, address.port)) as viewer:  # it asks, and never reads
        viewer.sendall(
            b"".join(
                b"GET /%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % n for n in [b"state.json", b"live.js"] * 100
            )
        )
        run.wait_for(lambda: "/bench/camera/image_raw" in heard())
        monitor = run.node("monitor")
        monitor.suspend()
        control_goes_on()
        monitor.resume()
    run.wait_for(lambda: heard() == {"/diagnostics", "/bench/steps", "/bench/valves/state"})  # for rviz alone


def test_the_transforms_join_the_frames(graph, probe):
    pytest.importorskip("tf2_msgs", reason="tf2_msgs comes with a full ROS 2")
    from tf2_msgs.msg import TFMessage

    from bof_core.ros import LATCHED

    run = graph(*FROZEN, "--namespace", "/frames").wait_until()
    messages = probe(run).watch(TFMessage, "/tf_static", LATCHED)
    ours = run.wait_for(
        lambda: [t for m in messages for t in m.transforms if t.header.frame_id == "frames/box"]
    )
    places = {t.child_frame_id: t.transform.translation for t in ours}
    assert [places[f"frames/nozzle_{n}"].x for n in range(1, 10)] == list(
        run.folder.read_settings().rig.box.nozzles_m
    )
    camera = places["frames/camera_optical"]
    assert (camera.x, camera.y, camera.z) == pytest.approx((0.35, 0.35, 1.2))


def test_rqt_plots_a_run_that_comes_up_after_it(graph, probe, tmp_path):
    pytest.importorskip("rqt_plot", reason="rqt comes with a full ROS 2")
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    with subprocess.Popen(viewer_command("rqt", "/plotted"), env=environment) as rqt:
        try:
            run = graph(*FROZEN, "--namespace", "/plotted").wait_until()
            node = probe(run).node

            def count(topic):
                return sum(
                    info.node_name.endswith(f"_{rqt.pid}")
                    for info in node.get_subscriptions_info_by_topic(topic)
                )

            topics = ["/plotted/valves/state", "/plotted/supply", "/plotted/steps", "/diagnostics"]
            run.wait_for(lambda: [count(topic) for topic in topics] == [9, 1, 1, 1])
        finally:
            rqt.kill()


def test_watch_starts_rviz_in_the_namespace_or_says_what_is_missing(bof, tmp_path, monkeypatch):
    (tmp_path / "nice").symlink_to(shutil.which("nice"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install ros-jazzy-rviz2" in bof("watch", "rviz").stderr
    (tmp_path / "rviz2").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "rviz2").chmod(0o755)
    said = bof("watch", "rviz", "--namespace", "rig2/").stdout
    assert said == f"-d {RVIZ_FILE} -f rig2/box --ros-args -r __ns:=/rig2\n"


def test_report_finds_its_own_place_and_leaves_nothing_after_bad_input(bof, tmp_path, monkeypatch):
    from bof_core.run import RunFolder, RunSettings
    from bof_core.task import load_task

    monkeypatch.chdir(tmp_path)
    for name in "abc":
        (tmp_path / name).mkdir()
    for name in "ab":
        RunFolder(tmp_path / name).write_settings(RunSettings(task=load_task("hover")))
    assert json.loads(bof("report", "a", "--json").stdout) == {"report": "a/report.html", "figures": []}
    refused = bof("report", "a", "c")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "c holds no bag" in refused.stderr
    page = tmp_path / bof("report", "a", "b").stdout.strip()
    assert list(tmp_path.glob("runs/*")) == [page.parent]
    assert "<h1>2 runs</h1>" in page.read_text()
