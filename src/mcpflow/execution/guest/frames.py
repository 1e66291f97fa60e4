"""The messages between mcpflow and a keeper."""

import enum
import struct
from typing import NamedTuple

_HEADER = struct.Struct("!BII")


class Kind(enum.IntEnum):
    # To the keeper. Closing the channel ends the job.
    JOB = enum.auto()
    INPUT = enum.auto()

    # From the keeper.
    LISTENING = enum.auto()
    """Comes with a socket, on which the job's connections to outside services arrive."""
    STARTED = enum.auto()
    STDOUT = enum.auto()
    STDERR = enum.auto()
    RECORDS = enum.auto()
    SERVER_STARTED = enum.auto()
    TO_SERVER = enum.auto()
    FROM_SERVER = enum.auto()
    SERVER_EXITED = enum.auto()
    TICK = enum.auto()
    """The monotonic clock, and the seconds that the job has had apart from waiting for a CPU."""
    EXITED = enum.auto()
    OVER_LIMIT = enum.auto()
    FAULT = enum.auto()
    """The keeper's own trouble."""


class Frame(NamedTuple):
    kind: Kind
    data: bytes = b""
    server: int = 0
    """Tells the servers of one workflow apart."""

    def encode(self) -> bytes:
        return _HEADER.pack(self.kind, self.server, len(self.data)) + self.data


class Decoder:
    """Cuts a stream of bytes into frames."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        self._buffer += data
        frames = []
        while len(self._buffer) >= _HEADER.size:
            kind, server, length = _HEADER.unpack_from(self._buffer)
            end = _HEADER.size + length
            if len(self._buffer) < end:
                break
            frames.append(Frame(Kind(kind), bytes(self._buffer[_HEADER.size : end]), server))
            del self._buffer[:end]
        return frames
