import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bof_core.rig.box import Control
from bof_driver.guard import Guard

OPEN = np.full(9, 0.5)
openings = st.lists(st.floats(0, 1, width=32), min_size=9, max_size=9) | st.lists(
    st.floats(width=32), min_size=9, max_size=9
)
events = st.tuples(st.floats(0, 0.2), st.booleans(), st.none() | openings, st.floats(0, 0.1) | st.floats())


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(events, max_size=12))
def test_an_open_valve_always_has_a_fresh_valid_command_behind_it(history):
    guard, now_s, good = Guard(Control()), 0.0, None
    for wait_s, held, command, age_s in history:
        now_s += wait_s
        guard.hold(held)
        good = None if held else good
        if command is not None:
            guard.command(command, age_s, now_s)
            if not held and all(0 <= x <= 1 for x in command) and abs(age_s) <= 0.15:
                good = (now_s, command)
        guard.expire(now_s)
        if guard.openings.any():
            assert guard.openings.tolist() == good[1]
            assert now_s - good[0] < 0.13


def test_one_missed_frame_keeps_the_valves_as_they_are_and_two_close_them():
    guard = Guard(Control())
    assert guard.command(OPEN, 0.03, 1.0)
    assert not guard.expire(1.1)
    assert (guard.openings == OPEN).all()
    assert not guard.command(OPEN, 0.5, 1.1)
    assert guard.expire(1.12)
    assert not guard.openings.any()


def test_an_invalid_command_closes_the_valves_at_once():
    guard = Guard(Control())
    guard.command(OPEN, 0.03, 1.0)
    guard.command([np.nan, *OPEN[1:]], 0.03, 1.05)
    assert not guard.openings.any()
    assert guard.refused == {"invalid": 1}
