"""No command and no rig file drives a coil past its rating: the driver's numbers, in the terminals' logic."""

import struct

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bof_core.rig import Rig
from bof_core.rig.bus import MODELS
from bof_driver.coils import Coil
from bof_driver.terminal_settings import channel_settings
from bof_sim.terminals.controller import AL_STATUS, OP
from bof_sim.terminals.devices import power_up
from bof_sim.terminals.switches import Switches


@st.composite
def rigs(draw):
    name = draw(
        st.sampled_from([name for name, model in MODELS.items() if model.role in ("current", "voltage")])
    )
    rated_a = draw(st.floats(0.02, 2) | st.sampled_from([0.05, 0.1, 0.165, 0.33]))
    bus = {
        "terminals": ["EK1100", *[name] * 5, "EL3052"],
        "output_full_scale": draw(st.sampled_from(["nominal", "limit"])),
        "readback_full_scale": draw(st.integers(500, 32767)),
        "amplifier_full_scale_a": draw(st.floats(0.01, 10)),
    }
    valves = {
        "rated_current_a": rated_a,
        "dead_band_a": draw(st.none() | st.floats(0, rated_a).map(lambda a: [a] * 9)),
        "sag_compensation": draw(st.floats(0, 1)),
    }
    try:
        return Rig(bus=bus, valves=valves, pressure={"supply_gauge_pa": draw(st.floats(1, 700e3))})
    except ValidationError:
        assume(False)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(rigs(), st.floats() | st.floats(0, 1), st.floats(-1e6, 2e6), st.booleans(), st.floats(0.1, 40))
def test_no_command_or_rig_file_drives_a_coil_past_its_rating(rig, command, gauge_pa, to_limit, gain):
    name, coil = rig.bus.terminals[1], Coil(rig, 1)
    terminal = power_up(name, 2, Switches(scales_to_limit=to_limit, current_gain=gain, used_before=True))
    for _, index, subindex, value in channel_settings(MODELS[name], 0, rig.valves):
        terminal.download(index, subindex, value)
    terminal.set(AL_STATUS, OP)
    terminal.valves = [1, 2]
    for current_a in (coil.current_a(command, gauge_pa), command, coil.current_a(1, gauge_pa)):
        output = struct.pack("<H", 0x20) * coil.is_measured + struct.pack("<h", coil.counts(current_a))
        terminal.outputs = output.ljust(len(terminal.outputs), b"\0")
        terminal.refresh()
        flows_a = terminal.levels[0] * (1 if coil.is_measured else rig.bus.amplifier_full_scale_a / 10)
        assert flows_a <= rig.valves.rated_current_a * (1 + 1e-12)
    assert flows_a > 0
