"""Keeps every test away from the machine's own runs and emergency stop, and marks those that keep time."""

import os

import pytest

REAL_TIME_MODULES = ("test_emulated", "test_doctor", "test_network", "test_camera")


@pytest.fixture(scope="session", autouse=True)
def own_state_and_domain(tmp_path_factory, pytestconfig):
    lane = pytestconfig.option.markexpr == "realtime"  # bof test runs both at once
    os.environ["BOF_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))
    os.environ["ROS_DOMAIN_ID"] = str(30 + 2 * (os.getpid() % 30) + lane)
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros-log"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_graph = "graph" in item.fixturenames and not item.get_closest_marker("lockstep")
        if starts_graph or item.path.name.startswith(REAL_TIME_MODULES):
            item.add_marker("realtime")
