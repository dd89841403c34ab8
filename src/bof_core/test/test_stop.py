import subprocess
import sys

import pytest

from bof_core import stop


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("BOF_STATE_DIR", str(tmp_path))


def test_a_rigs_own_stop_outlives_it_and_touches_no_other():
    stop.Latch("hardware").set("overcurrent")
    assert stop.Latch("hardware").reason() == "overcurrent"
    assert stop.Latch("sim").reason() == ""
    assert stop.clear_all() == ["overcurrent"]
    assert stop.Latch("hardware").reason() == ""


def test_clearing_one_rig_leaves_the_others_stopped_and_the_next_stop_stops_it_again():
    stop.stop_all("first")
    stop.Latch("sim/rig2").clear()
    assert [stop.Latch(name).reason() for name in ("sim/rig2", "hardware")] == ["", "first"]
    stop.stop_all("second")
    assert stop.Latch("sim/rig2").reason() == "second"


def test_a_latch_that_cannot_be_read_counts_as_set(tmp_path):
    (tmp_path / "hardware.stop").mkdir()
    assert "cannot read" in stop.Latch("hardware").reason()


def test_only_a_fresh_confirmation_counts_and_the_dead_are_not_waited_for():
    subprocess.run([sys.executable, "-c", "from bof_core.stop import *; Registration('dead')"], check=True)
    registration = stop.Registration("living")
    assert stop.stop_all("first", timeout_s=0) == {"living": False}
    registration.confirm()
    assert stop.stop_all("second", timeout_s=0) == {"living": False}
    registration.close()
    assert stop.stop_all("third") == {}
