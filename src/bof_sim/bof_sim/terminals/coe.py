"""A terminal's object dictionary, and the SDO transfers that reach it through the mailbox."""

import struct

Objects = dict[tuple[int, int], bytes]
"""Values by index and subindex."""

_MAILBOX_COE, _SDO_REQUEST, _SDO_RESPONSE = 3, 0x2000, 0x3000
_UPLOAD, _DOWNLOAD, _COMPLETE_ACCESS = 2, 1, 0x10

BAD_COMMAND, READ_ONLY, NO_OBJECT, BAD_LENGTH = 0x05040001, 0x06010002, 0x06020000, 0x06070010
OUT_OF_RANGE, WRONG_STATE = 0x06090030, 0x08000022


class AbortError(Exception):
    """Carries an SDO abort code."""


def array(index: int, layout: str, values: list[int], room: int = 0) -> Objects:
    """An object whose subindex 0 counts its entries, with unused entries up to `room`."""
    entries = enumerate(values + [0] * (room - len(values)), 1)
    return {(index, 0): bytes([len(values)])} | {(index, n): struct.pack(layout, v) for n, v in entries}


class Dictionary:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    def number(self, index: int, subindex: int) -> int:
        return int.from_bytes(self.objects[index, subindex], "little", signed=True)

    def entries(self, index: int) -> list[int]:
        return [self.number(index, n) for n in range(1, self.number(index, 0) + 1)]

    def upload(self, index: int, subindex: int) -> bytes:
        if (index, subindex) not in self.objects:
            raise AbortError(NO_OBJECT)
        return self.objects[index, subindex]

    def download(self, index: int, subindex: int, value: bytes) -> None:
        if len(value) != len(self.upload(index, subindex)):
            raise AbortError(BAD_LENGTH)
        self.objects[index, subindex] = value

    def answer(self, request: bytes) -> bytes:
        """The mailbox's reply to an SDO request."""
        command, index, subindex = struct.unpack_from("<BHB", request, 8)
        service, rest = _SDO_RESPONSE, bytes(4)
        try:
            if command >> 5 == _UPLOAD:
                value = self.upload(index, subindex)
                if command & _COMPLETE_ACCESS:  # subindex 0 is padded to 16 bits
                    value += b"\0" + b"".join(self.upload(index, n + 1) for n in range(value[0]))
                if len(value) <= 4:
                    command, rest = 0x43 | (4 - len(value)) << 2, value.ljust(4, b"\0")
                else:
                    command, rest = 0x41, struct.pack("<I", len(value)) + value
            elif command >> 5 == _DOWNLOAD and command & 0x13 == 3:  # expedited, with its size given
                self.download(index, subindex, request[12 : 16 - (command >> 2 & 3)])
                command = 0x60
            else:
                raise AbortError(BAD_COMMAND)
        except AbortError as abort:
            service, command, rest = _SDO_REQUEST, 0x80, struct.pack("<I", abort.args[0])
        body = struct.pack("<HBHB", service, command, index, subindex) + rest
        return struct.pack("<HHBB", len(body), 0, 0, request[5] & 0x70 | _MAILBOX_COE) + body
