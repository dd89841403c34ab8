"""The terminals' own behaviour: objects, process data, and what happens at their contacts."""

import struct

from bof_sim.terminals import coe
from bof_sim.terminals.controller import OP, RX_ASSIGN, TX_ASSIGN, Controller, Terminal
from bof_sim.terminals.switches import Switches

HOLD_LAST = 2  # a setting of what the watchdog does


def _pdo(index: int, *entries: tuple[int, int, int]) -> coe.Objects:
    """A PDO of (index, subindex, bits); index 0 is a gap."""
    return coe.array(index, "<I", [target << 16 | subindex << 8 | bits for target, subindex, bits in entries])


def _record(index: int, fields: dict[int, tuple[str, int]]) -> coe.Objects:
    return {(index, subindex): struct.pack("<" + kind, value) for subindex, (kind, value) in fields.items()}


class OutputTerminal(Terminal):
    levels: list[float]
    """Each channel's amperes, or volts."""

    def _value(self, channel: int, written: int, default_subindex: int) -> int:
        """The output in force, given the state and the watchdog."""
        settings = 0x8000 + 16 * channel
        if not self.watchdog_expired:
            return written if self.state == OP else 0
        return (
            written if self.number(settings, 0x05) == HOLD_LAST else self.number(settings, default_subindex)
        )


class EL2535(OutputTerminal):
    complete_access = True

    def __init__(self, name: str, variant: int, nominal_a: float, place: int, switches: Switches) -> None:
        objects = coe.array(RX_ASSIGN, "<H", [0x1600, 0x1601]) | coe.array(
            TX_ASSIGN, "<H", [0x1A00, 0x1A02], 4
        )
        for n in range(2):
            out, status = 0x7000 + 16 * n, 0x6000 + 16 * n
            objects |= _pdo(
                0x1600 + n, (out, 1, 1), (0, 0, 4), (out, 6, 1), (out, 7, 1), (0, 0, 9), (out, 17, 16)
            )
            flags = [(status, subindex, 1) for subindex in (5, 6, 7)]
            objects |= _pdo(
                0x1A00 + 2 * n, (status, 1, 1), (0, 0, 3), *flags, (0, 0, 8), (0x1800 + 2 * n, 9, 1)
            )
            objects |= _pdo(0x1A01 + 2 * n, (status, 17, 16), (status, 18, 16))
            objects |= _record(0x8000 + 16 * n, dict.fromkeys((3, 4, 5, 33, 34), ("B", 0)))
            objects |= _record(
                0x8000 + 16 * n, {11: ("h", 0), 12: ("i", 0x10000), 13: ("h", 0), 16: ("B", 100)}
            )
            if switches.used_before:
                objects |= _record(0x8000 + 16 * n, {5: ("B", HOLD_LAST), 11: ("h", 900), 12: ("i", 0x18000)})
        objects[RX_ASSIGN, 0] = bytes([1 if place in switches.missing_pdos else 2])
        super().__init__(name, 0x09E73052, 0x0010_0000 | variant, place, switches, objects)
        self.nominal_a = nominal_a
        self.valves: list[int | None] = [None, None]  # whose coil hangs on each channel
        self._shorted = [False, False]
        self._toggle = 0
        self.refresh()

    def download(self, index: int, subindex: int, value: bytes) -> None:
        if index >> 12 == 8 and subindex == 16 and not 1 <= value[0] <= 100:
            raise coe.AbortError(coe.OUT_OF_RANGE)
        super().download(index, subindex, value)

    def refresh(self) -> None:
        switches, self.levels, statuses = self.switches, [], []
        for n, (control, written) in enumerate(struct.iter_unpack("<Hh", self.outputs.ljust(8, b"\0"))):
            current_a = self._set_current_a(n, written) if control & 0x20 and switches.coil_power else 0.0
            self._shorted[n] &= not control & 0x40  # the error stays until it is reset
            self._shorted[n] |= current_a > 0 and self.valves[n] in switches.shorted_coils
            flows = not self._shorted[n] and self.valves[n] not in (None, *switches.open_coils)
            self.levels.append(current_a * flows)
            statuses.append(0x40 if self._shorted[n] or not switches.coil_power else 0x10)
            diagnoses = {2: False, 4: not switches.coil_power, 5: False, 6: self._shorted[n]}
            self.objects |= {(0xA000 + 16 * n, subindex): bytes([on]) for subindex, on in diagnoses.items()}
        actual = [min(round(a / self.nominal_a * switches.readback_at_nominal), 32767) for a in self.levels]
        shown = {0: actual[0], 32: actual[1]}  # by default, both channels show the first one's current
        words: dict[int, list[int]] = {}
        for n in range(2):
            info = [shown.get(self.number(0x8000 + 16 * n, select), 0) for select in (33, 34)]
            words |= {0x1A00 + 2 * n: [statuses[n]], 0x1A01 + 2 * n: info}
            self.objects[0x6000 + 16 * n, 17] = struct.pack("<h", info[0])
        self._inputs = [
            b"".join(
                struct.pack("<H", word | (0 if pdo & 1 else toggle))
                for pdo in self.entries(TX_ASSIGN)
                for word in words[pdo]
            )
            for toggle in (0, 0x8000)
        ]

    def _set_current_a(self, channel: int, written: int) -> float:
        settings, switches = 0x8000 + 16 * channel, self.switches
        value = self._value(channel, written, 13) * self.number(settings, 12) / 0x10000 + self.number(
            settings, 11
        )
        share, limit = (
            max(-value if self.number(settings, 4) else value, 0) / 32767,
            self.number(settings, 16) / 100,
        )
        share *= switches.current_gain * (limit if switches.scales_to_limit else 1)
        return min(share, 1 if switches.limit_dead else limit) * self.nominal_a

    def inputs(self) -> bytes:
        self._toggle ^= 1
        return self._inputs[self._toggle]


class EL400x(OutputTerminal):
    def __init__(self, name: str, product_code: int, channels: int, place: int, switches: Switches) -> None:
        objects = coe.array(RX_ASSIGN, "<H", [0x1600 + n for n in range(channels)]) | coe.array(
            TX_ASSIGN, "<H", []
        )
        for n in range(channels):
            objects |= _pdo(0x1600 + n, (0x7000 + 16 * n, 1, 16))
            objects |= _record(0x8000 + 16 * n, dict.fromkeys((1, 2, 5, 7), ("B", 0)) | {0x13: ("h", 0)})
        super().__init__(name, product_code, 0x0014_0000, place, switches, objects)
        self.refresh()

    def refresh(self) -> None:
        values = (
            self._value(n, value, 0x13) for n, (value,) in enumerate(struct.iter_unpack("<h", self.outputs))
        )
        self.levels = [max(value, 0) / 32767 * 10 for value in values]


class EL30x2(Terminal):
    """Two inputs of 4 to 20 mA (with `live_zero`) or of 0 to 10 V."""

    def __init__(self, name: str, product_code: int, live_zero: bool, place: int, switches: Switches) -> None:
        assigned = [] if place in switches.missing_pdos else [0x1A00, 0x1A02]
        objects = coe.array(RX_ASSIGN, "<H", []) | coe.array(TX_ASSIGN, "<H", assigned, 2)
        for n in range(2):
            at, state = 0x6000 + 16 * n, 0x1800 + 2 * n
            flags = [
                (at, 1, 1),
                (at, 2, 1),
                (at, 3, 2),
                (at, 5, 2),
                (at, 7, 1),
                (0, 0, 7),
                (state, 7, 1),
                (state, 9, 1),
            ]
            objects |= _pdo(0x1A00 + 2 * n, *flags, (at, 17, 16))
            objects |= _record(0x8000 + 16 * n, dict.fromkeys((1, 2, 5, 10), ("B", 0)))
        super().__init__(name, product_code, 0x0011_0000, place, switches, objects)
        self._live_zero = live_zero
        self._toggle = 0
        self.convert([None, None])

    def convert(self, signals: list[float | None]) -> None:
        """Samples both channels: each a share of the range, or None where nothing is connected."""
        self._toggle ^= 0x8000
        self._inputs = b""
        for signal in signals:
            if signal is None:
                signal = -0.25 if self._live_zero else 0.0
            status = (signal < 0) | (signal > 1) << 1 | (not -0.03 <= signal <= 1.05) << 6
            self._inputs += struct.pack("<Hh", status | self._toggle, round(min(max(signal, 0), 1) * 32767))

    def inputs(self) -> bytes:
        return self._inputs


def power_up(name: str, place: int, switches: Switches) -> Controller:
    """A terminal with its factory settings."""
    family, _, variant = name.partition("-")
    match family:
        case "EK1100":
            return Controller(name, 0x044C2C52, 0x0012_0000, place, switches)
        case "EL2535":
            number = int(variant or 0)  # amperes if it is small, else milliamperes
            return EL2535(name, number, number / 1000 if number > 5 else max(number, 1), place, switches)
        case "EL4004" | "EL4008":
            return EL400x(name, int(family[2:]) << 16 | 0x3052, int(family[-1]), place, switches)
        case "EL3052" | "EL3062":
            return EL30x2(name, int(family[2:]) << 16 | 0x3052, family == "EL3052", place, switches)
    raise ValueError(f"no software terminal {name}")
