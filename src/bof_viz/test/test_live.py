import http.client
import io
import json
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from bof_core.rig import Rig
from bof_core.rig.camera import Calibration, Lens
from bof_core.run import RunFolder
from bof_core.steps import STEP, serialise
from bof_core.task import load_task
from bof_core.view import View
from bof_viz import live as live_module
from bof_viz.live import Frame, Live, Valves
from bof_viz.pose import camera_pose
from bof_viz.scene import targets_m
from bof_viz.server import Server


@pytest.fixture
def live(settings_for, tmp_path):
    return Live(settings_for(first_episode=2), RunFolder(tmp_path / "run"))


@pytest.fixture
def ask(live):
    server = Server(live)

    def request(path, method="GET", **headers):
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()

    assert urlsplit(server.url).hostname == "127.0.0.1"
    yield request
    server.close()


def feed(live, steps):
    for step in steps.reshape(-1, 1):
        live.take_step(serialise(step))


def test_the_page_is_read_only_and_served_under_local_names_alone(ask, live):
    for host in ("localhost:9000", "127.0.0.1", "[::1]:80"):
        assert ask("/", Host=host)[0] == 200
    for host in ("rig.invalid", "localhost.rig.invalid", "127.0.0.1.rig.invalid:80", ""):
        assert ask("/state.json", Host=host)[0] == 403
    assert ask("/state.json", "POST")[0] == 405
    assert ask("/../server.py")[0] == 404
    assert not live.watched


def test_before_any_message_nothing_is_made_up(ask, live):
    state = json.loads(ask("/state.json")[1], parse_constant=pytest.fail)
    assert (state["openings"], state["pressure_bar"], state["picture"]) == ([None] * 9, None, None)
    assert ask("/camera.jpg")[0] == 204
    assert live.watched


def test_the_curve_joins_the_bag_to_this_runs_live_steps(live, record, settings_for, episodes):
    earlier = settings_for()
    record("run", earlier, episodes(earlier, [0.25, 0.5]))
    feed(live, episodes(settings_for(first_episode=7), [0.1]))  # a replay of another run
    feed(live, episodes(live.settings, [0.75, 1.0]).ravel()[:-3])
    live.recall()
    deadline = time.monotonic() + 30
    while len(live.curve()) < 3 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert live.curve() == [(0, 0.25), (1, 0.5), (2, 0.75)]
    assert live.state()["progress"] == "episode 3, step 17 of 20"


def test_a_slow_twin_shows_the_openings_that_it_simulated(settings_for, episodes, tmp_path):
    live = Live(settings_for(speed=0.1), RunFolder(tmp_path))
    live.valves, steps = Valves(np.zeros(9)), episodes(live.settings, [0.5])[0]
    steps["action"] = 0.5
    feed(live, steps[:-1])
    assert live.state()["openings"] == [0.5] * 9
    feed(live, steps[-1:])
    assert live.state()["openings"] == [0] * 9


def test_a_stop_and_a_silent_node_are_shown(live, monkeypatch):
    live.valves = Valves(np.zeros(9), stopped=True)
    live.take_health("/camera", 1, "waiting for frames", {})
    assert "emergency stop" in live.state()["fault"]
    assert live.state()["nodes"][0]["level"] == "warning"
    monkeypatch.setattr(live_module, "STALE_S", 0)
    assert live.state()["nodes"][0]["level"] == "stale"


def test_rings_are_those_of_the_frame_that_is_shown(live):
    view = View.of(live.settings.rig)
    rgb, pixel = np.zeros((300, 480, 3), np.uint8), view.to_pixels((0.2, 0.5))
    u, v = (pixel / 4).astype(int)
    rgb[v - 1 : v + 2, u - 1 : u + 2, 0] = 255
    live.frame = Frame(1, rgb)
    live.detections.extend([(1, [*pixel, *[np.nan] * 4]), (2, view.to_pixels([(0.6, 0.1)] * 3).ravel())])
    red, green, _ = np.array(Image.open(io.BytesIO(live.picture()))).transpose(2, 0, 1) > 150
    np.testing.assert_allclose(
        np.argwhere(green).mean(axis=0), np.argwhere(red & ~green).mean(axis=0), atol=1.5
    )


@pytest.mark.parametrize("name", ["hover", "hover-center", "rearrange", "stack", "reach"])
def test_balls_in_the_middle_of_their_targets_earn_the_reward(name):
    task, box, step = load_task(name), Rig().box, np.zeros(1, STEP)
    step["seen"], step["goal_m"], step["position_m"] = True, (0.2, 0.4), [(0.1, 0.02), (0.5, 0.1), (0.3, 0.3)]
    assert task.rewards(step, box)[0] < 0.1
    for ball, corners_m in targets_m(task, box, step).items():
        step["position_m"][:, ball] = corners_m.mean(axis=1)
    assert task.rewards(step, box)[0] > 0.95


def test_the_cameras_pose_is_recovered_from_its_view():
    box, position_m, rotation = (
        Rig().box,
        np.array([0.2, 0.4, 1.3]),
        Rotation.from_euler("xyz", (175, -8, 3), True),
    )
    seen = rotation.inv().apply(np.array([(0, 0, 0), (0.7, 0, 0), (0.7, 0.7, 0), (0, 0.7, 0)]) - position_m)
    corners_px = (1500 * seen[:, :2] / seen[:, 2:] + (950, 610)).tolist()
    calibration = Calibration(corners_px=corners_px, lens=Lens(focal_px=(1500, 1500), centre_px=(950, 610)))
    found_m, quaternion = camera_pose(View(calibration, box))
    np.testing.assert_allclose(found_m, position_m, atol=1e-6)
    assert (Rotation.from_quat(quaternion) * rotation.inv()).magnitude() < 1e-6
