"""The valves of the running graph, as the twin feels them."""

import itertools
import json
import signal
import time

import numpy as np
import pytest
from bof_msgs.msg import TwinState, ValveCommand, ValveState

from bof_core import bag
from bof_core.errors import BofError
from bof_core.steps import End

ALL_OPEN = {"control": {"burst_probability": 1, "reset_steps": 10_000}}
LIMIT_S = 0.15


def start(graph, probe):
    """A run whose valves stay open, and the twin's states."""
    run = graph("--policy", "scripted", config=ALL_OPEN).wait_until("running")
    watcher = probe(run)
    states = watcher.watch(TwinState, "twin/state")
    run.wait_for(lambda: states[-1].openings.all())
    return run, watcher, states


def open_for_s(states, since_s):
    """How long after `since_s` the twin last had a valve open."""
    time.sleep(max(since_s + 0.6 - time.time(), 0))
    return max(state.stamp_ns * 1e-9 for state in states if state.openings.any()) - since_s


ENDINGS = [
    *itertools.product(
        ["policy", "valve_blade", "camera", "launcher"], [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
    ),
    *itertools.product(["pressure_sensor", "recorder", "twin"], [signal.SIGTERM, signal.SIGKILL]),
    ("launcher", signal.SIGHUP),
    ("valve_blade", signal.SIGSEGV),
]


@pytest.mark.parametrize(("name", "number"), ENDINGS, ids=lambda value: getattr(value, "name", value))
def test_twenty_cold_starts_reach_the_first_step_and_each_kind_of_end_is_safe(graph, probe, name, number):
    run, _, states = start(graph, probe)
    victim = run.process if name == "launcher" else run.node(name)
    sent_s = time.time()
    victim.send_signal(number)
    if name == "recorder":  # it records on for a moment, in case the episode is about to end
        run.wait_for(lambda: victim not in run.orphans())
        sent_s = time.time()
    # Where the policy lives on, its commands stop only once it or the launcher has noticed.
    assert open_for_s(states, sent_s) < LIMIT_S + 0.1 * (name in ("launcher", "recorder", "pressure_sensor"))
    code = run.process.wait(60)
    if name != "launcher":
        assert code == 1
        cause = "interrupted" if number == signal.SIGINT else number.name
        assert f"the {name} node" in (last_line := run.stderr.splitlines()[-1])
        assert cause in last_line
    deadline = time.monotonic() + (20 if code == -signal.SIGKILL else 0)
    while run.orphans():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    recording = bag.load(run.folder.path)
    assert recording.settings
    assert recording.steps["sequence"][0] == 0


def test_a_frozen_node_closes_the_valves_and_only_good_commands_open_them(graph, probe):
    run, watcher, states = start(graph, probe)
    for name in ("camera", "pressure_sensor", "valve_blade", "policy"):
        run.wait_for(lambda: states[-1].openings.all())
        node, frozen_s = run.node(name), time.time()
        node.suspend()
        assert open_for_s(states, frozen_s) < LIMIT_S + 0.1 * (name == "pressure_sensor"), name
        if name != "policy":
            node.resume()

    valves = watcher.watch(ValveState, "valves/state")
    commands = watcher.node.create_publisher(ValveCommand, "valves/command", 10)
    run.wait_for(commands.get_subscription_count)

    def send(opening, age_s=0.0, run_id=watcher.settings.run_id):
        count = len(valves)
        for _ in range(5):
            exposure_ns = time.time_ns() - round(age_s * 1e9)
            commands.publish(
                ValveCommand(run_id=run_id, exposure_ns=exposure_ns, openings=np.full(9, opening, "f"))
            )
            time.sleep(0.04)
        return any(state.openings.any() for state in valves[count:])

    run.wait_for(lambda: send(0.5))
    run.wait_for(lambda: not valves[-1].openings.any())
    assert not send(np.nan)
    assert not send(1.5)
    assert not send(-0.1)
    assert not send(0.5, age_s=1)
    assert not send(0.5, age_s=-1)
    assert not send(0.5, run_id=watcher.settings.run_id + 1)
    assert all(0 <= opening <= 1 for state in states for opening in state.openings)


def test_pause_and_the_stop_hold_the_valves_closed_until_a_start(graph, probe, bof):
    run, watcher, states = start(graph, probe)

    def is_closed_after(service):
        watcher.call(service)
        return open_for_s(states, time.time()) < LIMIT_S

    assert is_closed_after("episode/pause")
    assert bof("episode", "start").returncode == 0
    run.wait_for(lambda: states[-1].openings.all())
    assert is_closed_after("estop/set")
    with pytest.raises(BofError, match="latched"):
        watcher.call("episode/start")
    assert is_closed_after("estop/clear")
    watcher.call("episode/start")
    run.wait_for(lambda: states[-1].openings.all())
    run.process.send_signal(signal.SIGINT)
    run.result()
    assert bag.load(run.folder.path).episodes["end"].tolist() == [End.PAUSED, End.STOPPED, End.SHUTDOWN]


def test_bof_stop_stops_every_run_fails_loudly_and_stays_latched(graph, probe, bof):
    runs, _, states = zip(start(graph, probe), start(graph, probe), strict=True)
    stopped = bof("stop", "--json")
    returned_s = time.time()
    assert len(json.loads(stopped.stdout)["stopped"]) == 2
    assert max(open_for_s(each, returned_s) for each in states) < 0.05

    runs[1].node("valve_blade").suspend()
    unconfirmed = bof("stop")
    assert unconfirmed.returncode == 1
    assert "NO CONFIRMATION" in unconfirmed.stderr
    assert str(runs[1].folder.path) in unconfirmed.stderr
    assert str(runs[0].folder.path) not in unconfirmed.stderr
    for run in runs:
        run.close()

    refused = graph("--policy", "scripted")
    assert refused.process.wait(60) == 1
    assert "bof stop --clear" in refused.stderr
    assert "bof stop was run" in bof("stop", "--clear").stdout
    assert "No stop" in bof("stop", "--clear").stdout
