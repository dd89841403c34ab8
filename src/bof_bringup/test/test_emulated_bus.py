"""The real bus process and pysoem against the software terminals, judged by the terminals' own record."""

import math
import secrets
import signal
import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bof_bringup.emulated import access_to
from bof_core.errors import BofError
from bof_core.rig import Rig
from bof_core.stop import Latch
from bof_driver.bus import BusProcess
from bof_driver.link import STARTING
from bof_driver.supply import ERROR, INVALID
from bof_sim.emulated import Emulator

RATED_A, SHUT_BELOW_A = 0.165, 0.060  # from the valve's catalogue
OPEN = [1.0] * 9
RAIL = list(Rig().bus.terminals)


@pytest.fixture(scope="module")
def emulator():
    with closing(Emulator(Rig(), secrets.token_hex(8))) as emulator:
        yield emulator


class Blade:
    def __init__(self, emulator, rig, access):
        self.emulator, self.bus = emulator, BusProcess(rig, access)

    def until(self, condition, openings=None):
        """Goes on sending `openings` until the condition holds of the newest report."""
        deadline = time.monotonic() + 60
        while not condition(report := self.bus.latest()):
            assert time.monotonic() < deadline, report
            if openings:
                self.bus.write(openings)
            time.sleep(0.01)
        return report

    def first_verdict(self):
        return self.until(lambda report: report.fault != STARTING).fault

    def fault(self, text, openings=OPEN):
        return self.until(lambda report: text in report.fault, openings)

    def hold(self, duration_s, openings=OPEN):
        end = time.monotonic() + duration_s
        return self.until(lambda _: time.monotonic() > end, openings)

    def open(self, openings=OPEN):
        def flowing(report):
            opened = [current_a > SHUT_BELOW_A for current_a in self.currents_a()]
            return not report.fault and opened == [0 < opening <= 1 for opening in openings]

        self.until(flowing, openings)
        return self

    def currents_a(self):
        return self.emulator.probe()["currents_a"]

    def closed_after_s(self, since_ns):
        """Less the longest time for which a busy machine held the cycle up."""
        deadline = time.monotonic() + 10
        while any((probe := self.emulator.probe())["currents_a"]):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        closed_ns = probe["changes"][-1][0]
        cycles_ns = [stamp for stamp in probe["cycles"] if since_ns <= stamp <= closed_ns]
        return (closed_ns - since_ns - max(np.diff([since_ns, *cycles_ns]), default=0)) * 1e-9


@pytest.fixture
def start(emulator, tmp_path, monkeypatch):
    """start(rig file's sections, **switches) powers up a new rig, and starts a bus process on it."""
    monkeypatch.setenv("BOF_STATE_DIR", str(tmp_path))
    blades = []

    def start(sections=None, wrap=(), fresh=True, **switches):
        rig, access = Rig(**sections or {}), access_to(emulator)
        if fresh:
            for blade in blades:
                blade.bus.close()
            emulator.build(rig, **switches)
        blades.append(Blade(emulator, rig, replace(access, prefix=access.prefix + wrap)))
        return blades[-1]

    yield start
    for blade in blades:
        blade.bus.close()


def test_it_sets_the_terminals_up_ramps_below_the_dead_band_and_drives_all_valves_at_once(start, emulator):
    blade = start(used_before=True)
    assert blade.first_verdict() == ""
    probe = emulator.probe()
    assert probe["states"] == [8] * 7
    assert {value for key, value in probe["settings"].items() if key.endswith(":10")} == {16}
    assert 0 < max(probe["changes"][0][1]) < 0.006
    assert 0.04 < min(probe["peak_a"]) <= max(probe["peak_a"]) < SHUT_BELOW_A

    blade.open([0, 0.001, 0.5, 1, 1.01, -1, math.nan, math.inf, 0])
    first_a = next(
        currents_a for _, currents_a in emulator.probe()["changes"] if max(currents_a) > SHUT_BELOW_A
    )
    assert first_a == pytest.approx([0, 0.085, 0.1225, 0.16, 0, 0, 0, 0, 0], abs=0.002)

    # As the supply sags, the dead band grows from 85 mA to about 125 mA, and the mapping follows.
    blade.until(lambda _: blade.currents_a()[0] > 0.12, [0.001, *OPEN[1:]])
    blade.open()
    blade.bus.write(OPEN)
    assert blade.closed_after_s(time.monotonic_ns()) < 0.15


def test_a_busy_parent_does_not_slow_the_cycle(start, emulator):
    blade, done = start().open(), threading.Event()
    (spinner := threading.Thread(target=lambda: all(not done.is_set() for _ in iter(int, 1)))).start()
    since_ns = time.monotonic_ns()
    try:
        time.sleep(0.5)
    finally:
        done.set()
        spinner.join()
    cycles_ns = np.diff([stamp for stamp in emulator.probe()["cycles"] if stamp > since_ns])
    assert np.percentile(cycles_ns, 25) <= 2e6  # behind the parent's GIL, each would take 5 ms or more

    assert "another bof process drives" in start(fresh=False).first_verdict()
    blade.open()


@pytest.mark.parametrize(
    ("switches", "cause"),
    [
        ({"terminals": [*RAIL[:2], "EL2535-0002", *RAIL[3:]]}, "terminal 3 is an EL2535-0002, not an EL2535"),
        ({"terminals": RAIL[:-1]}, "terminal 7 (EL3052) is missing"),
        ({"terminals": [*RAIL, "EL4004"]}, "terminal 8 (EL4004) is not in the rig file"),
        ({"cable_pulled": True}, "no terminal answers"),
        ({"ignores_writes": [(0x8010, 0x10)]}, "terminal 2 (EL2535) reads back 100 as its current limit"),
        ({"ignores_writes": [(0x420, 0)]}, "terminal 2 (EL2535) reads back 100 as its watchdog time"),
        ({"missing_pdos": [4]}, "terminal 4 (EL2535) has process data of 4 bytes out"),
        ({"missing_pdos": [7]}, "terminal 7 (EL3052) has process data of 0 bytes out and 0 in"),
        (
            {"refuses_safe_op": {5: 0x1E}},
            "terminal 5 (EL2535) refuses SAFE-OP: it is in PRE-OP with AL status code 0x001e",
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_mismatch_is_named_and_no_current_flows(start, emulator, switches, cause):
    start({"bus": {"watchdog_s": 0.12}}, **switches).fault(cause)
    assert not any(emulator.probe()["peak_a"])


def test_missing_rights_are_named(start):
    blade = start(wrap=("setpriv", "--bounding-set=-net_admin,-net_raw", "--inh-caps=-all"))
    part, cause, remedy = blade.until(lambda report: report.refusal).refusal
    assert (part, "CAP_NET_RAW" in cause, "bof-bus-rights" in remedy) == ("rights", True, True)


@pytest.mark.parametrize(
    ("bus", "switches", "latches"),
    [
        ({}, {"current_gain": 2, "limit_dead": True}, True),
        ({"output_full_scale": "limit"}, {"limit_dead": True}, True),
        ({}, {"scales_to_limit": True}, False),
        ({}, {"readback_at_nominal": 1024}, False),
    ],
)
def test_the_ramp_finds_another_scaling_before_a_valve_opens(start, emulator, bus, switches, latches):
    blade = start({"bus": bus}, **switches)
    assert "Current scaling" in blade.until(lambda report: report.refusal, OPEN).fault
    assert max(emulator.probe()["peak_a"]) < SHUT_BELOW_A
    assert Latch("emulated").reason().startswith("overcurrent: valve 1") == latches


def test_the_rig_file_can_state_another_scaling(start):
    bus = {"output_full_scale": "limit", "readback_full_scale": 1024}
    blade = start({"bus": bus}, scales_to_limit=True, readback_at_nominal=1024).open()
    assert blade.currents_a() == pytest.approx([0.16] * 9, abs=1e-4)


def test_an_overcurrent_latches_the_stop_until_it_is_cleared(start, emulator):
    blade = start().open()
    emulator.switch(current_gain=1.5)
    blade.hold(0.1)
    assert max(emulator.probe()["peak_a"]) <= RATED_A  # the terminal's own limit holds
    blade.open()
    since_ns = emulator.switch(limit_dead=True)
    blade.fault("overcurrent: valve 1 draws 240 mA")
    assert blade.closed_after_s(since_ns) < 0.15
    emulator.switch(current_gain=1, limit_dead=False)
    changes = emulator.probe()["changes"]
    assert "overcurrent" in blade.hold(0.8).stopped
    assert emulator.probe()["changes"] == changes

    Latch("emulated").clear()
    blade.open()
    assert max(emulator.probe()["changes"][len(changes)][1]) < 0.006  # it ramps again
    Latch("emulated").set("by hand")
    blade.until(lambda report: report.stopped and not any(blade.currents_a()), OPEN)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_the_valves_close_when_the_bus_process_ends(start, number):
    blade = start(used_before=True).open()
    blade.bus.process.send_signal(number)
    assert blade.closed_after_s(time.monotonic_ns()) < 0.15
    with pytest.raises(BofError, match="the bus process"):
        blade.until(lambda _: False)


def test_the_watchdog_closes_the_valves_of_a_frozen_bus_process(start, emulator):
    blade = start()
    for leaves_op in (False, True):
        emulator.switch(watchdog_leaves_op=leaves_op)
        process = psutil.Process(blade.open().bus.process.pid)
        process.suspend()
        assert blade.closed_after_s(time.monotonic_ns()) < 0.15
        assert blade.fault("does not answer").analog_status & INVALID
        assert emulator.probe()["states"][1] == (4 if leaves_op else 8)
        process.resume()
    blade.fault("AL status code 0x001b")
    blade.open()


def test_after_each_fault_of_the_bus_it_comes_back_set_up_and_closed(start, emulator):
    blade = start(used_before=True)
    for switches, cause in [
        ({"cable_pulled": True}, "is lost"),
        ({"answering": 4}, "terminal 5 (EL2535) has left OP: it does not answer"),
        ({"holds_replies": True}, "is lost"),
        ({}, "terminal 3 (EL2535) has left OP"),
    ]:
        blade.open()
        since_ns = emulator.switch(**switches) if switches else emulator.power_cycle(3)
        assert blade.fault(cause).analog_status & INVALID  # not the last reading, which SOEM keeps
        assert blade.closed_after_s(since_ns) < 0.15
        blade.hold(0.1)
        changes = emulator.probe()["changes"]
        emulator.switch(cable_pulled=False, answering=None, holds_replies=False)
        blade.until(lambda report: not report.fault)
        probe = emulator.probe()
        assert (probe["changes"], probe["states"]) == (changes, [8] * 7)
        assert (probe["settings"]["3:8000:10"], probe["settings"]["3:8000:05"]) == (16, 0)
    assert max(emulator.probe()["peak_a"]) <= RATED_A
    assert psutil.Process(blade.open().bus.process.pid).num_fds() <= 6


def test_replies_that_lag_with_a_correct_working_counter_are_found(start, emulator):
    blade = start().open()
    since_ns = emulator.switch(lag_cycles=16)
    blade.fault("lag behind", [0.5] * 9)
    assert blade.closed_after_s(since_ns) < 0.15
    emulator.switch(lag_cycles=0)
    blade.open()


def test_a_channels_error_is_read_from_a_slow_mailbox_while_process_data_goes_on(start, emulator):
    blade = start().open()
    since_ns = emulator.switch(mailbox_delay_s=0.6, coil_power=False)
    blade.fault("valve 1 on channel 1 of terminal 2 (EL2535) has no coil power")
    cycles_s = (np.array(emulator.probe()["cycles"]) - since_ns) * 1e-9
    assert cycles_s[-1] > 0.6  # with frames in every stretch of that time
    assert np.histogram(cycles_s, 3, (0, 0.6))[0].min() > 0
    emulator.switch(mailbox_delay_s=0, coil_power=True)
    assert "no coil power" in blade.hold(0.2).stopped  # so the physical stop's release opens nothing
    assert not any(blade.currents_a())
    Latch("emulated").clear()

    for switch, cause in [
        ("shorted_coils", "valve 4 on channel 2 of terminal 3 (EL2535) is short-circuited"),
        ("open_coils", "valve 4 draws no current"),
    ]:
        blade.open()
        emulator.switch(**{switch: [4]})
        blade.fault(cause)
        assert max(blade.currents_a()) < SHUT_BELOW_A
        emulator.switch(**{switch: []})
    blade.open()


def test_the_pressure_inputs_status_is_watched(start, emulator):
    blade = start()
    report = blade.until(lambda report: not report.fault)
    assert report.analog_value == pytest.approx(0.6 * 32767, rel=0.01)
    emulator.switch(broken_wire=True)
    blade.until(lambda report: report.analog_status & ERROR)
    blade.open()
    emulator.switch(broken_wire=False, frozen_input=True)
    blade.fault("terminal 7 has stopped measuring")
    blade.until(lambda _: not any(blade.currents_a()), OPEN)


def test_voltage_terminals_in_any_wiring(start, emulator):
    bus = {
        "terminals": ["EK1100", "EL3062", "EL4008", "EL4004"],
        "amplifier_full_scale_a": 0.5,
        "valve_channels": [
            {"terminal": 4, "channel": 3},
            *({"terminal": 3, "channel": 8 - n} for n in range(8)),
        ],
        "pressure_channel": {"terminal": 2, "channel": 2},
    }
    blade = start({"bus": bus, "valves": {"sag_compensation": 0}}).open([1, 0.5, 0, 0, 0, 0, 0, 0, 1])
    assert blade.currents_a() == pytest.approx([0.16, 0.1225, 0, 0, 0, 0, 0, 0, 0.16], abs=1e-4)
    assert blade.until(lambda report: not report.fault).analog_value > 0.5 * 0.6 * 32767
    blade.open().bus.process.kill()
    assert blade.closed_after_s(time.monotonic_ns()) < 0.15


@settings(derandomize=True, deadline=None, max_examples=5, suppress_health_check=list(HealthCheck))
@example("EL2535-0005", "nominal", True, 0.165, [[1e308] * 9])
@example("EL2535", "limit", False, 0.33, [[math.inf] * 9])
@given(
    st.sampled_from(["EL2535", "EL2535-0002", "EL2535-0005"]),
    st.sampled_from(["nominal", "limit"]),
    st.booleans(),
    st.floats(0.1, 1.2),
    st.lists(st.lists(st.floats(), min_size=9, max_size=9), min_size=1, max_size=4),
)
def test_nothing_on_the_wire_drives_a_coil_past_its_rating(
    start, emulator, name, scale, stated, rated_a, commands
):
    Latch("emulated").clear()
    bus = {"terminals": ["EK1100", *[name] * 5, "EL3052"], "output_full_scale": scale}
    blade = start(
        {"bus": bus, "valves": {"rated_current_a": rated_a}}, scales_to_limit=(scale == "limit") == stated
    )
    blade.first_verdict()
    for command in [*commands, OPEN]:
        blade.bus.write_currents(command)
        time.sleep(0.01)
        blade.hold(0.02, command)
    assert 0 < max(emulator.probe()["peak_a"]) <= rated_a
