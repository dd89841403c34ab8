"""`bof doctor` and the dead-band measurement, on the emulated rig."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bof_bringup.emulated import open_rig
from bof_core import stop
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_driver.bus import Access
from bof_driver.checks import check_bus
from bof_driver.dead_band import measure_dead_bands

TIMING = {"frame timing", "bus timing"}  # a busy machine rightly fails these


@pytest.fixture(autouse=True)
def own_stop(tmp_path, monkeypatch):
    monkeypatch.setenv("BOF_STATE_DIR", str(tmp_path))


@pytest.fixture(scope="module")
def bench():
    with open_rig(Rig(), "emulated") as bench:
        yield bench


def failures(access):
    return {
        c.name: f"{c.detail}: {c.remedy}"
        for c in check_bus(Rig(), access)
        if c.ok is False and c.name not in TIMING
    }


def test_a_sound_rig_passes(bof):
    result = bof("doctor", "--rig", "emulated", "--json")
    report = json.loads(result.stdout)
    verdicts = {check["name"]: check["ok"] for check in report["checks"]}
    assert {"interface", "rights", "terminals", "coil 9", "supply", "camera", "balls seen", *TIMING} < set(
        verdicts
    )
    assert all(ok for name, ok in verdicts.items() if name not in TIMING), report
    assert report["ok"] == all(verdicts.values()) == (result.returncode == 0)


def test_it_names_each_coil_that_is_not_wired_and_opens_no_valve(bench):
    bench.emulator.build(Rig(), open_coils=[4, 9], pressure_gain=0.1)
    failed = failures(bench.access)
    assert list(failed) == ["coil 4", "coil 9", "supply"]
    assert failed["coil 4"] == "valve 4 draws no current: check its wires at channel 2 of terminal 3 (EL2535)"
    assert "too low" in failed["supply"]
    assert max(bench.emulator.probe()["peak_a"]) < 0.06


def test_it_finds_a_dead_watchdog_and_a_broken_wire(bench):
    bench.emulator.build(Rig(), watchdog_dead=True, broken_wire=True)
    failed = failures(bench.access)
    assert list(failed) == ["supply", "watchdog"]
    assert "broken wire" in failed["supply"]
    assert not any(bench.emulator.probe()["currents_a"])


def test_it_names_an_interface_that_is_not_there_and_those_that_are(bench):
    failed = failures(Access("eth7", "emulated", bench.access.prefix))
    assert list(failed) == ["interface"]
    assert "no network interface eth7" in failed["interface"]
    assert "bof-emulated" in failed["interface"]


def test_dead_bands_are_measured_from_the_pressure(bench):
    bench.emulator.build(Rig(), dead_band_shifts_a={7: 0.025})
    # 85 mA from the catalogue, and 3 mA that the twin's valves add
    assert measure_dead_bands(Rig(), bench.access, [7]) == pytest.approx([0.085 + 0.003 + 0.025], abs=0.005)
    assert max(bench.emulator.probe()["peak_a"]) <= 0.165


def test_bof_stop_ends_a_measurement_and_keeps_the_doctor_from_the_coils(bench):
    def stop_once_open():
        deadline = time.monotonic() + 60
        while max(bench.emulator.probe()["currents_a"]) < 0.15 and time.monotonic() < deadline:
            time.sleep(0.01)
        return stop.stop_all("a test", timeout_s=20)

    bench.emulator.build(Rig())
    with ThreadPoolExecutor() as thread:
        confirmed = thread.submit(stop_once_open)
        with pytest.raises(BofError, match="emergency stop is latched"):
            measure_dead_bands(Rig(), bench.access)
    assert all(confirmed.result().values())
    assert not any(bench.emulator.probe()["currents_a"])

    bench.emulator.build(Rig())
    assert list(failures(bench.access)) == ["stop"]
    assert not any(bench.emulator.probe()["peak_a"])
