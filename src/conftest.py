"""Keeps every test away from the machine's own runs, and from its emergency stop."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_state_and_domain(tmp_path_factory):
    os.environ["BOF_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))
    os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 60)
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros-log"))
