"""The EtherCAT slave controller of one terminal: registers, EEPROM, mailbox, states and watchdog."""

import struct
from typing import ClassVar

from bof_sim.terminals import coe
from bof_sim.terminals.switches import Switches

INIT, PRE_OP, SAFE_OP, OP, ERROR = 1, 2, 4, 8, 0x10
BECKHOFF = 2

STATION, AL_CONTROL, AL_STATUS, AL_CODE = 0x10, 0x120, 0x130, 0x134
WATCHDOG_DIVIDER, WATCHDOG_TIME = 0x400, 0x420
EEPROM_CONTROL, EEPROM_ADDRESS, EEPROM_DATA = 0x502, 0x504, 0x508
FMMUS, SYNC_MANAGERS, MAILBOX_STATUS = 0x600, 0x800, 0x80D
MAILBOX_OUT, MAILBOX_IN, OUTPUTS, INPUTS, MAILBOX_BYTES = 0x1000, 0x1080, 0x1100, 0x1180, 128
RX_ASSIGN, TX_ASSIGN = 0x1C12, 0x1C13

# AL status codes
BAD_TRANSITION, BAD_MAILBOX, NO_OUTPUTS, WATCHDOG, BAD_OUTPUTS, BAD_INPUTS = (
    0x11,
    0x16,
    0x19,
    0x1B,
    0x1D,
    0x1E,
)


def _category(kind: int, content: bytes) -> bytes:
    content += bytes(len(content) % 2)
    return struct.pack("<HH", kind, len(content) // 2) + content


class Controller:
    """With no processor behind it, as in a coupler, its state simply mirrors the request."""

    def __init__(self, name: str, product_code: int, revision: int, place: int, switches: Switches) -> None:
        self.name, self.place, self.switches = name, place, switches
        self.memory = bytearray(0x2000)
        self.set(0, 0x11)  # an ET1100
        self.set(0x110, 0x5A30)  # links on ports 0 and 1
        self.set(AL_STATUS, INIT)
        self.set(WATCHDOG_DIVIDER, 2498)
        self.set(WATCHDOG_TIME, 1000)
        head = struct.pack("<16xIII20x", BECKHOFF, product_code, revision) + self.mailbox_words()
        strings = _category(10, bytes([1, len(name)]) + name.encode())
        self._eeprom = (head.ljust(0x80, b"\0") + strings + self.categories()).ljust(2048, b"\xff")

    def mailbox_words(self) -> bytes:
        return b""

    def categories(self) -> bytes:
        return b""

    def get(self, address: int) -> int:
        return self.memory[address] | self.memory[address + 1] << 8

    def set(self, address: int, value: int) -> None:
        struct.pack_into("<H", self.memory, address, value)

    @property
    def state(self) -> int:
        return self.memory[AL_STATUS] & 0xF

    def read(self, address: int, size: int, now_ns: int) -> bytes | None:
        """None if the access is refused, which leaves the working counter as it is."""
        return bytes(self.memory[address : address + size]) if address + size <= len(self.memory) else None

    def write(self, address: int, data: bytes, now_ns: int) -> bool:
        if address + len(data) > len(self.memory):
            return False
        if (address, 0) not in self.switches.ignores_writes:
            self.memory[address : address + len(data)] = data
        if address == AL_CONTROL:
            self.request_state(data[0])
        elif address == EEPROM_CONTROL:
            start = 2 * self.get(EEPROM_ADDRESS)
            self.memory[EEPROM_DATA : EEPROM_DATA + 4] = self._eeprom[start : start + 4].ljust(4, b"\xff")
            self.set(EEPROM_CONTROL, 0)
        return True

    def request_state(self, request: int) -> None:
        self.set(AL_STATUS, request)  # the acknowledge bit too, where it reads as an error


class Terminal(Controller, coe.Dictionary):
    """A terminal with a processor. Subclasses give its objects, and make and take its process data."""

    complete_access: ClassVar[bool] = False

    def __init__(
        self,
        name: str,
        product_code: int,
        revision: int,
        place: int,
        switches: Switches,
        objects: coe.Objects,
    ) -> None:
        coe.Dictionary.__init__(self, objects | coe.array(0x1C00, "B", [1, 2, 3, 4]))
        Controller.__init__(self, name, product_code, revision, place, switches)
        self.outputs = bytes(self.size(RX_ASSIGN))
        self.watchdog_due_ns: int | None = None
        self.watchdog_expired = False
        self.watchdog_trips = 0
        self._fed = False
        self._windows: list[tuple[int, int, bool]] = []  # logical start, end, and whether it is written
        self._reply: tuple[int, bytes] | None = None  # when it is ready, and its content

    def inputs(self) -> bytes:
        return b""

    def refresh(self) -> None:
        """Called when outputs, state, watchdog or switches have changed."""

    def size(self, assignment: int) -> int:
        return sum(entry & 0xFF for pdo in self.entries(assignment) for entry in self.entries(pdo)) // 8

    def mailbox_words(self) -> bytes:
        return struct.pack("<5H", MAILBOX_OUT, MAILBOX_BYTES, MAILBOX_IN, MAILBOX_BYTES, 0x0C)

    def categories(self) -> bytes:
        general = bytes([0, 0, 0, 1, 0, 0x07 | 0x20 * self.complete_access]).ljust(32, b"\0")
        outputs, inputs = self.size(RX_ASSIGN), self.size(TX_ASSIGN)
        managers = [
            (MAILBOX_OUT, MAILBOX_BYTES, 0x26, 0, 1, 1),
            (MAILBOX_IN, MAILBOX_BYTES, 0x22, 0, 1, 2),
            (OUTPUTS, outputs, 0x24 if outputs else 0x04, 0, outputs > 0, 3),
            (INPUTS, inputs, 0x20, 0, inputs > 0, 4),
        ]
        return _category(30, general) + _category(41, b"".join(struct.pack("<HH4B", *m) for m in managers))

    def download(self, index: int, subindex: int, value: bytes) -> None:
        if index in (RX_ASSIGN, TX_ASSIGN):
            if self.state != PRE_OP or (subindex and self.number(index, 0)):
                raise coe.AbortError(coe.WRONG_STATE)
        elif index >> 12 != 8:
            raise coe.AbortError(coe.READ_ONLY)
        if (index, subindex) not in self.switches.ignores_writes:
            super().download(index, subindex, value)

    def read(self, address: int, size: int, now_ns: int) -> bytes | None:
        full = self._reply is not None and now_ns >= self._reply[0]
        self.memory[MAILBOX_STATUS] = 0x08 * full
        if address != MAILBOX_IN:
            return super().read(address, size, now_ns)
        if self._reply is None or not full:
            return None
        reply, self._reply = self._reply[1], None
        return reply.ljust(size, b"\0")[:size]

    def write(self, address: int, data: bytes, now_ns: int) -> bool:
        if address != MAILBOX_OUT:
            return super().write(address, data, now_ns)
        if self.state == INIT or len(data) != MAILBOX_BYTES:
            return False
        self._reply = now_ns + round(self.switches.mailbox_delay_s * 1e9), self.answer(data)
        return True

    def request_state(self, request: int) -> None:
        wanted = request & 0xF
        if self.get(AL_STATUS) & ERROR and not request & ERROR and wanted >= self.state:
            return  # an error must be acknowledged first
        code = self._objection(wanted) if wanted > self.state else 0
        self._enter(self.state if code else wanted, code)

    def _objection(self, wanted: int) -> int:
        if wanted != 2 * self.state:
            return BAD_TRANSITION
        if wanted == PRE_OP:
            sound = self._manages(0, MAILBOX_OUT, MAILBOX_BYTES) and self._manages(
                1, MAILBOX_IN, MAILBOX_BYTES
            )
            return 0 if sound else BAD_MAILBOX
        if wanted == OP:
            return NO_OUTPUTS if self.outputs and not self._fed else 0
        if not self._manages(2, OUTPUTS, self.size(RX_ASSIGN)):
            return BAD_OUTPUTS
        if not self._manages(3, INPUTS, self.size(TX_ASSIGN)):
            return BAD_INPUTS
        return self.switches.refuses_safe_op.get(self.place, 0)

    def _manages(self, number: int, address: int, size: int) -> bool:
        start, length, active = struct.unpack_from("<HH2xB", self.memory, SYNC_MANAGERS + 8 * number)
        return (start, length, active & 1) == (address, size, 1) if size else not active & 1

    def _enter(self, state: int, code: int = 0) -> None:
        self.set(AL_STATUS, state | ERROR * bool(code))
        self.set(AL_CODE, code)
        self._windows = []
        if state >= SAFE_OP:
            for at in range(FMMUS, FMMUS + 48, 16):
                start, length, physical, kind, active = struct.unpack_from("<IH2xHxBB", self.memory, at)
                if active and (physical, kind) in ((OUTPUTS, 2), (INPUTS, 1)):
                    self._windows.append((start, start + length, kind == 2))
            self._windows.sort(key=lambda window: window[2])  # inputs were sampled before the frame came
        else:
            self.outputs = bytes(len(self.outputs))
            self.watchdog_due_ns, self.watchdog_expired, self._fed = None, False, False
        if state == INIT:
            self._reply = None
        self.refresh()

    def exchange(self, logical: int, data: memoryview, now_ns: int) -> int:
        """Takes part in a logical read and write, and returns what that adds to the working counter."""
        count = 0
        for start, end, written in self._windows:
            if start < logical or end > logical + len(data):
                continue
            if not written:
                data[start - logical : end - logical] = self.inputs()
                count += 1
            elif not self.memory[AL_STATUS] & ERROR:
                self._take(bytes(data[start - logical : end - logical]), now_ns)
                count += 2
        return count

    def _take(self, outputs: bytes, now_ns: int) -> None:
        timeout_ns = self.get(WATCHDOG_TIME) * (self.get(WATCHDOG_DIVIDER) + 2) * 40
        self.watchdog_due_ns = now_ns + timeout_ns if timeout_ns and not self.switches.watchdog_dead else None
        self._fed = True
        if outputs != self.outputs or self.watchdog_expired:
            self.outputs, self.watchdog_expired = outputs, False
            self.refresh()

    def expire_watchdog(self) -> None:
        self.watchdog_due_ns, self.watchdog_expired = None, True
        self.watchdog_trips += 1
        if self.switches.watchdog_leaves_op and self.state == OP:
            self._enter(SAFE_OP, WATCHDOG)
        self.refresh()
