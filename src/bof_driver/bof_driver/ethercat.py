"""The EtherCAT master: brings the rig file's terminals to OP through pysoem, and exchanges process data."""

import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pysoem

from bof_core.rig import Rig
from bof_core.rig.bus import MODELS
from bof_driver.coils import Coil
from bof_driver.interface import claim, no_rights
from bof_driver.link import BusError
from bof_driver.terminal_settings import (
    CHANNEL_BYTES,
    CURRENT_INPUT_PDOS,
    INPUT_ASSIGNMENT,
    Setting,
    channel_settings,
)

BECKHOFF = 2
ENABLE, RESET = 1 << 5, 1 << 6  # an EL2535's control word
WARNING, ERROR = 1 << 5, 1 << 6  # its status word
STATE_TIMEOUT_S = 5.0
MAX_MISSES = 4
"""Replies missed in a row before the bus is reopened. With 16, SOEM would take old replies for new."""

_PATIENCE_US = 150_000
_WATCHDOG = (0x400, 0x420)  # the registers of its divider and its count
_STATES = {1: "INIT", 2: "PRE-OP", 4: "SAFE-OP", 8: "OP"}
_NO_POWER = "has no coil power"
_DIAGNOSES = {
    4: (_NO_POWER, "release the physical stop, and check the 24 V"),
    2: ("is too hot", "let it cool, and give it air"),
    5: ("has too high a supply voltage", "check the 24 V"),
    6: ("is short-circuited", "check the coil and its wires"),
}
_MAILBOX_ERRORS = (
    pysoem.SdoError,
    pysoem.WkcError,
    pysoem.MailboxError,
    pysoem.PacketError,
    pysoem.Emergency,
)


class Inputs(NamedTuple):
    currents_a: list[float | None]  # None where the terminal measures none
    flagged: list[Coil]  # those whose channel shows a warning or an error
    analog_status: int
    analog_value: int


class Master:
    """Raises BusError on anything amiss. After one from `exchange` or `check_states`, open a new Master."""

    def __init__(self, rig: Rig, interface: str, coils: Sequence[Coil]) -> None:
        self._rig, self._interface, self._coils = rig, interface, coils
        self._models = [MODELS[name] for name in rig.bus.terminals]
        self._sizes = [
            [size * model.channels for size in CHANNEL_BYTES[model.role]] for model in self._models
        ]
        self._analog = rig.bus.input.terminal - 1, 4 * (rig.bus.input.channel - 1)
        self._reply_timeout_us = round(rig.bus.watchdog_s / MAX_MISSES * 1e6)
        self._misses, self._mapped = 0, False
        self._asked: tuple[list[float], bool] | None = None
        self._images: list[tuple[Any, bytes]] = []
        timeouts = pysoem.settings.timeouts  # the default 2 ms sends frames twice on a busy machine
        timeouts.ret = _PATIENCE_US // 3
        timeouts.safe = timeouts.eeprom = timeouts.tx_mailbox = _PATIENCE_US
        self._lock = claim(interface)
        self._soem = pysoem.Master()
        self._soem.sdo_read_timeout = self._soem.sdo_write_timeout = 2_000_000  # as the descriptions allow
        try:
            self._soem.open(interface)
        except ConnectionError:
            self._soem.close()
            self._lock.close()
            raise no_rights(interface) from None

    def start(self) -> None:
        """Checks and sets up every terminal, and brings all to OP with their outputs at zero."""
        self._check_identities(self._soem.config_init())
        self._reach(pysoem.PREOP_STATE)
        for place in range(1, len(self._models) + 1):
            self._set_up(place)
        self._soem.manual_state_change = True
        try:
            self._soem.config_map()
        except pysoem.ConfigMapError as error:
            name = self._name(getattr(error.error_list[0], "slave_pos", 1))
            raise BusError("terminals", f"{name} does not tell its process data", "power-cycle it") from error
        self._check_sizes()
        self._mapped = True
        self._reach(pysoem.SAFEOP_STATE)
        self._transfer()  # a terminal wants outputs before it goes to OP
        self._reach(pysoem.OP_STATE)

    def _name(self, place: int) -> str:
        return f"terminal {place} ({self._rig.bus.terminals[place - 1]})"

    def _check_identities(self, count: int) -> None:
        if count <= 0:
            remedy = "check the cable to the coupler's upper port, its 24 V, and bus.interface"
            raise BusError("terminals", f"no terminal answers on {self._interface}", remedy)
        found = []
        for slave in self._soem.slaves:
            names = (
                name
                for name, model in MODELS.items()
                if (slave.man, slave.id) == (BECKHOFF, model.product_code)
                and model.variant in (None, slave.rev & 0xFFFF)
            )
            found.append(next(names, f"unknown device {slave.man:#x}/{slave.id:#010x}/{slave.rev:#010x}"))
        listed = self._rig.bus.terminals
        for place in range(1, max(count, len(listed)) + 1):
            if place > count:
                cause = f"{self._name(place)} is missing"
            elif place > len(listed):
                cause = f"terminal {place} ({found[place - 1]}) is not in the rig file"
            elif found[place - 1] != listed[place - 1]:
                cause = f"terminal {place} is an {found[place - 1]}, not an {listed[place - 1]}"
            else:
                continue
            raise BusError(
                "terminals", cause, f"make bus.terminals and the rail agree (found {', '.join(found)})"
            )

    @contextmanager
    def _mailbox(self, place: int, what: str) -> Iterator[Any]:
        try:
            yield self._soem.slaves[place - 1]
        except _MAILBOX_ERRORS as error:
            cause = f"{self._name(place)} refuses access to its {what} ({getattr(error, 'desc', 'no reply')})"
            raise BusError("terminals", cause, "power-cycle it, and check its type") from error

    def _set_up(self, place: int) -> None:
        model = self._models[place - 1]
        # Else one that is waiting would fail the next transfer. The status words tell the same.
        self._soem.slaves[place - 1].add_emergency_callback(lambda _: None)
        for channel in range(model.channels):
            for setting in channel_settings(model, channel, self._rig.valves):
                self._store(place, setting)
        if model.role == "current":
            self._store(place, Setting("PDO assignment", INPUT_ASSIGNMENT, 0, b"\0"))
            for number, pdo in enumerate(CURRENT_INPUT_PDOS, 1):
                self._store(
                    place, Setting("PDO assignment", INPUT_ASSIGNMENT, number, struct.pack("<H", pdo))
                )
            self._store(
                place, Setting("PDO assignment", INPUT_ASSIGNMENT, 0, bytes([len(CURRENT_INPUT_PDOS)]))
            )
        if model.role in ("current", "voltage"):
            wanted_ms = round(self._rig.bus.watchdog_s * 1e3)
            with self._mailbox(place, "watchdog") as slave:
                # pysoem's set_watchdog keeps whatever divider it finds, and waits only 4 ms for replies.
                for register, value in zip(_WATCHDOG, (2498, 10 * wanted_ms), strict=True):
                    slave._fpwr(register, struct.pack("<H", value), _PATIENCE_US)
                divider, count = (
                    int.from_bytes(slave._fprd(register, 2, _PATIENCE_US), "little") for register in _WATCHDOG
                )
            if (kept_ms := count * (divider + 2) * 40 / 1e6) != wanted_ms:
                raise self._not_kept(place, "watchdog time in ms", kept_ms, wanted_ms)

    def _store(self, place: int, setting: Setting) -> None:
        name, index, subindex, value = setting
        with self._mailbox(place, f"{name} {index:#x}:{subindex:02x}") as slave:
            if slave.sdo_read(index, subindex) != value:  # settings go to a memory that wears out
                slave.sdo_write(index, subindex, value)
                if (kept := slave.sdo_read(index, subindex)) != value:
                    raise self._not_kept(place, name, *(int.from_bytes(v, "little") for v in (kept, value)))

    def _not_kept(self, place: int, name: str, kept: float, wanted: float) -> BusError:
        cause = f"{self._name(place)} reads back {kept:g} as its {name}, where {wanted:g} was written"
        return BusError("terminals", cause, "power-cycle it, or replace it")

    def _check_sizes(self) -> None:
        """pysoem copies outputs unchecked, and a terminal with no PDOs would still reach OP."""
        for place, (slave, sizes) in enumerate(zip(self._soem.slaves, self._sizes, strict=True), 1):
            if [len(slave.output), len(slave.input)] != sizes:
                cause = (
                    f"{self._name(place)} has process data of {len(slave.output)} bytes out and "
                    f"{len(slave.input)} in, not {sizes[0]} and {sizes[1]}"
                )
                raise BusError("terminals", cause, "restore its factory settings")

    def _reach(self, state: int) -> None:
        self._soem.state = state
        self._soem.write_state()
        deadline = time.monotonic() + STATE_TIMEOUT_S
        while stray := self._stray(state):
            slave = self._soem.slaves[stray - 1]
            if (slave.state & pysoem.STATE_ERROR and slave.al_status) or time.monotonic() > deadline:
                cause = f"{self._name(stray)} refuses {_STATES[state]}: {self._condition(slave)}"
                raise BusError("terminals", cause, "power-cycle it, and look the code up in its manual")
            if state == pysoem.OP_STATE:
                self._transfer()
            time.sleep(0.002)

    def _stray(self, state: int) -> int | None:
        """The first terminal in another state. Each is asked, since `state_check` ORs their answers."""
        self._soem.read_state()
        return next((place for place, slave in enumerate(self._soem.slaves, 1) if slave.state != state), None)

    @staticmethod
    def _condition(slave: Any) -> str:
        if not slave.state:
            return "it does not answer"
        state, code = _STATES.get(slave.state & 0xF), slave.al_status
        return f"it is in {state} with AL status code {code:#06x} ({pysoem.al_status_code_to_string(code)})"

    def check_states(self) -> None:
        if stray := self._stray(pysoem.OP_STATE):
            if not any(slave.state for slave in self._soem.slaves):
                raise self._lost()
            cause = f"{self._name(stray)} has left OP: {self._condition(self._soem.slaves[stray - 1])}"
            raise BusError("terminals", cause, "check its power and its seat on the rail")

    def _lost(self) -> BusError:
        return BusError("terminals", f"the bus on {self._interface} is lost", "check the cable and the 24 V")

    def _transfer(self, currents_a: Sequence[float] = (), reset: bool = False) -> int:
        """Sends all outputs in one frame, and returns the working counter: below 0 if nothing came back."""
        if (asked := (list(currents_a), reset)) != self._asked:
            images = [bytearray(outputs) for outputs, _ in self._sizes]
            for coil, current_a in zip(self._coils, currents_a, strict=False):
                image, at, counts = (
                    images[coil.channel.terminal - 1],
                    coil.channel.channel - 1,
                    coil.counts(current_a),
                )
                if coil.is_measured:
                    struct.pack_into("<Hh", image, 4 * at, ENABLE * bool(counts) | RESET * reset, counts)
                else:
                    struct.pack_into("<h", image, 2 * at, counts)
            self._asked = asked
            self._images = [
                (s, bytes(image)) for s, image in zip(self._soem.slaves, images, strict=True) if image
            ]
        for slave, output in self._images:  # every time, since SOEM overwrites them with each reply's
            slave.output = output
        self._soem.send_processdata()
        return self._soem.receive_processdata(self._reply_timeout_us)

    def exchange(self, currents_a: Sequence[float], reset: bool = False) -> Inputs | None:
        """One cycle. None if its reply is missing: SOEM's inputs are then those of an earlier one."""
        counter = self._transfer(currents_a, reset)
        if counter < 0:
            self._misses += 1
            if self._misses >= MAX_MISSES:
                raise self._lost()
            return None
        self._misses = 0
        if counter != self._soem.expected_wkc:
            self._transfer()  # closes what can still be reached, before the search for the cause
            self.check_states()
            cause = f"the working counter is {counter}, not {self._soem.expected_wkc}"
            raise BusError("terminals", cause, "check the terminals' seat on the rail")
        # A reply repeats the outputs of its own frame, which gives an old one away.
        if any(slave.output != output for slave, output in self._images):
            raise BusError(
                "terminals", "the replies lag behind the frames", "use a direct cable, with no switch"
            )
        images, measured, flagged = [slave.input for slave in self._soem.slaves], [], []
        for coil in self._coils:
            measured_a = None
            if coil.is_measured:
                at = 6 * (coil.channel.channel - 1)
                status, actual = struct.unpack_from("<Hh", images[coil.channel.terminal - 1], at)
                measured_a = abs(actual) * coil.readback_step_a
                if status & (WARNING | ERROR):
                    flagged.append(coil)
            measured.append(measured_a)
        return Inputs(measured, flagged, *struct.unpack_from("<Hh", images[self._analog[0]], self._analog[1]))

    def _read(self, coil: Coil, index: int, subindex: int) -> int:
        with self._mailbox(coil.channel.terminal, "diagnosis") as slave:
            value = slave.sdo_read(index + 0x10 * (coil.channel.channel - 1), subindex, release_gil=True)
        return int.from_bytes(value, "little", signed=True)

    def diagnose(self, coil: Coil) -> BusError:
        """Why a channel is flagged. It may take seconds, so call it beside the cycle, on another thread."""
        found = (finding for subindex, finding in _DIAGNOSES.items() if self._read(coil, 0xA000, subindex))
        cause, remedy = next(found, ("reports an error", "check the coil, its wires and the 24 V"))
        # Releasing the physical stop must not start the valves again by itself.
        return BusError(
            "coils", f"valve {coil.valve} on {coil.wiring} {cause}", remedy, latches=cause == _NO_POWER
        )

    def current_by_mailbox_a(self, coil: Coil) -> float:
        """Unlike process data, this does not feed the watchdog."""
        return abs(self._read(coil, 0x6000, 0x11)) * coil.readback_step_a

    def close_valves(self) -> None:
        if self._mapped:
            self._transfer()

    def close(self) -> None:
        self.close_valves()
        self._soem.state = pysoem.INIT_STATE
        self._soem.write_state()
        self._soem.close()
        self._lock.close()
