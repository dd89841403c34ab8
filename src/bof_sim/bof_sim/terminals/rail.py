"""A rail of software terminals, wired to the coils and the transmitter as the rig file says."""

import struct
from collections import deque

from bof_core.rig import VALVES, Rig
from bof_sim.terminals.controller import STATION, Controller, Terminal
from bof_sim.terminals.devices import EL2535, EL30x2, OutputTerminal, power_up
from bof_sim.terminals.switches import Switches

APRD, APWR, FPRD, FPWR, BRD, BWR, LRW = 1, 2, 4, 5, 7, 8, 12
_HEADER = struct.Struct("<BBHHHH")  # command, index, position, address, length, interrupts


class Rail:
    """Time passes only by the stamps that it is given, so its record holds on a busy machine."""

    def __init__(self, rig: Rig, switches: Switches) -> None:
        self._bus, self.switches = rig.bus, switches
        self._coils = [(output.terminal - 1, output.channel - 1) for output in rig.bus.outputs]
        self._transmitter = rig.bus.input
        names = rig.bus.terminals if switches.terminals is None else switches.terminals
        self.terminals = [self._power_up(name, place) for place, name in enumerate(names, 1)]
        self.currents_a = [0.0] * VALVES
        self.peak_a = [0.0] * VALVES
        self.changes: deque[tuple[int, list[float]]] = deque(maxlen=500)
        """The time and the currents, whenever a coil was switched on or off."""
        self.cycles: deque[int] = deque(maxlen=4000)
        """When process data came."""
        self._earlier: deque[bytes] = deque(maxlen=64)
        self._held: list[bytearray] = []

    def _power_up(self, name: str, place: int) -> Controller:
        terminal = power_up(name, place, self.switches)
        if isinstance(terminal, EL2535):
            wired = {coil: valve for valve, coil in enumerate(self._coils, 1)}
            terminal.valves = [wired.get((place - 1, n)) for n in range(2)]
        return terminal

    def power_cycle(self, place: int, now_ns: int) -> None:
        self.terminals[place - 1] = self._power_up(self.terminals[place - 1].name, place)
        self._record(now_ns)

    def switch(self, switches: Switches, now_ns: int) -> None:
        self.switches = switches
        for terminal in self.terminals:
            terminal.switches = switches
            if isinstance(terminal, Terminal):
                terminal.refresh()
        self._record(now_ns)

    def measure(self, share: float) -> None:
        """Gives the transmitter a pressure, as a share of its range."""
        for terminal in self.terminals:
            if isinstance(terminal, EL30x2) and not self.switches.frozen_input:
                wired = terminal.place == self._transmitter.terminal and not self.switches.broken_wire
                terminal.convert(
                    [share if wired and n == self._transmitter.channel else None for n in (1, 2)]
                )

    def advance(self, now_ns: int) -> None:
        for terminal in self.terminals:
            if isinstance(terminal, Terminal) and (due_ns := terminal.watchdog_due_ns) and due_ns <= now_ns:
                terminal.expire_watchdog()
                self._record(due_ns)

    def replies(self, frame: bytearray, now_ns: int) -> list[bytearray]:
        """Passes an Ethernet frame through the terminals, and returns the frames that go back now."""
        self.advance(now_ns)
        chain = [] if self.switches.cable_pulled else self.terminals[: self.switches.answering]
        if not chain:
            return []
        at, more = 16, True
        while more:
            command, index, position, address, length, interrupts = _HEADER.unpack_from(frame, at)
            more, end = bool(length & 0x8000), at + _HEADER.size + (length & 0x7FF)
            data = memoryview(frame)[at + _HEADER.size : end]
            if command == LRW:
                count = self._exchange(chain, position | address << 16, data, now_ns)
            else:
                count = self._access(chain, command, position, address, data, now_ns)
                if command not in (FPRD, FPWR):
                    position = (position + len(chain)) & 0xFFFF
                    _HEADER.pack_into(frame, at, command, index, position, address, length, interrupts)
            struct.pack_into("<H", frame, end, count)
            at = end + 2
        frame[6] |= 2  # the first terminal marks the source address
        self._record(now_ns)
        self._held.append(frame)
        if self.switches.holds_replies:
            return []
        replies, self._held = self._held, []
        return replies

    def _exchange(self, chain: list[Controller], logical: int, data: memoryview, now_ns: int) -> int:
        self.cycles.append(now_ns)
        count = sum(t.exchange(logical, data, now_ns) for t in chain if isinstance(t, Terminal))
        self._earlier.append(bytes(data))
        if 0 < self.switches.lag_cycles < len(self._earlier):
            data[:] = self._earlier[-1 - self.switches.lag_cycles]
        return count

    def _access(
        self,
        chain: list[Controller],
        command: int,
        position: int,
        address: int,
        data: memoryview,
        now_ns: int,
    ) -> int:
        if command in (APRD, APWR):
            chain = chain[-position & 0xFFFF :][:1]
        elif command in (FPRD, FPWR):
            chain = [terminal for terminal in chain if terminal.get(STATION) == position]
        count = 0
        for terminal in chain:
            if command in (APWR, FPWR, BWR):
                count += terminal.write(address, bytes(data), now_ns)
            elif command in (APRD, FPRD, BRD) and (value := terminal.read(address, len(data), now_ns)):
                data[:] = bytes(a | b for a, b in zip(data, value, strict=True)) if command == BRD else value
                count += 1
        return count

    def _current_a(self, index: int, channel: int) -> float:
        terminal = self.terminals[index] if index < len(self.terminals) else None
        if not isinstance(terminal, OutputTerminal) or channel >= len(terminal.levels):
            return 0.0
        amperes_per_volt = (self._bus.amplifier_full_scale_a or 0.0) / 10
        return terminal.levels[channel] * (1.0 if isinstance(terminal, EL2535) else amperes_per_volt)

    def _record(self, now_ns: int) -> None:
        currents_a = [self._current_a(*coil) for coil in self._coils]
        if currents_a != self.currents_a:
            if list(map(bool, currents_a)) != list(map(bool, self.currents_a)):
                self.changes.append((now_ns, currents_a))
            self.currents_a, self.peak_a = currents_a, list(map(max, currents_a, self.peak_a))
