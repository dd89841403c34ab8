import pytest

from bof_core.errors import BofError
from bof_core.rig import load_rig

VOLTAGE = "terminals: [EK1100, EL4008, EL4004, EL3062]"


def load(tmp_path, text):
    (tmp_path / "rig.yaml").write_text(text)
    return load_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bus: {terminals: [EK1100, EL2534]}", "unknown terminal 'EL2534'; known are EK1100, EL2535"),
        ("bus: {terminals: [EK1100, EL4008, EL3052]}", "must have 9 outputs and an input"),
        (f"bus: {{{VOLTAGE}}}", "amplifier_full_scale_a must be given"),
        (f"bus: {{{VOLTAGE}, amplifier_full_scale_a: 0.05}}", "can give only 0.050 A"),
        (f"bus: {{valve_channels: {[{'terminal': 2, 'channel': 1}] * 9}}}", "valve 2: .* another valve"),
        (f"bus: {{valve_channels: {[{'terminal': 9, 'channel': 1}] * 9}}}", "valve 1: .* not an output"),
        ("bus: {pressure_channel: {terminal: 2, channel: 1}}", "not an input"),
        ("bus: {watchdog_s: 0}", "bus.watchdog_s"),
        ("valves: {rated_current_a: 165}", "valves.rated_current_a"),
        (f"valves: {{dead_band_a: {[0.09] * 8 + [0.2]}}}", "valve 9 opens at 0.200 A"),
        ("pressure: {supply_gauge_pa: 800000}", "must rise in that order"),
    ],
)
def test_a_bad_rig_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(BofError, match=cause):
        load(tmp_path, text)


def test_terminals_may_be_spelt_as_on_their_labels(tmp_path):
    text = "bus: {terminals: [ek1100, EL2535-0000, el2535, EL2535, EL2535, EL2535, EL3052-0000]}"
    assert load(tmp_path, text) == load_rig()
