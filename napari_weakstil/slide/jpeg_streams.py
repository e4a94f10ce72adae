"""Make whole JPEG streams of the tiles that a TIFF stores."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

_START, _END = b"\xff\xd8", b"\xff\xd9"
_BASELINE_FRAME, _RESTART_INTERVAL, _SCAN = 0xC0, 0xDD, 0xDA
_FIRST_APPLICATION_MARKER = 0xE0
_RESTARTS = [bytes([0xFF, 0xD0 + index]) for index in range(8)]

MAX_JPEG_SIDE_PX = 65_500


@dataclass(frozen=True)
class JpegHeader:
    """The part of a tile before its entropy-coded data. Most levels have only one."""

    stored: bytes
    segments: tuple[bytes, ...]
    """With shared tables merged in and the color space spelled out; the scan header is last."""

    @classmethod
    def parse(cls, tile: bytes | memoryview, tables: bytes, is_rgb: bool) -> "JpegHeader":
        own, length = _segments(tile)
        if not own or own[-1][1] != _SCAN:
            raise ValueError("a JPEG tile has no scan")
        # The TIFF tag decides the color space. Aperio's RGB tiles carry no marker that says so,
        # and decoders would take them for YCbCr.
        adobe = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([0 if is_rgb else 1])
        shared = _segments(tables)[0] if tables else []
        kept = (segment for segment in shared + own if segment[1] < _FIRST_APPLICATION_MARKER)
        return cls(bytes(tile[:length]), (adobe, *kept))

    def starts(self, tile: bytes | memoryview) -> bool:
        return tile[: len(self.stored)] == self.stored

    def stream(self, tile: bytes | memoryview) -> bytes:
        return b"".join([_START, *self.segments, tile[len(self.stored) :]])

    @property
    def can_join(self) -> bool:
        markers = {segment[1] for segment in self.segments}
        return _BASELINE_FRAME in markers and _RESTART_INTERVAL not in markers

    def joined_stream(self, tiles: Sequence[bytes | memoryview]) -> bytearray:
        """Stack tiles from top to bottom in one JPEG: a GPU decodes few large images fastest.

        A restart marker resets the decoder just as the start of a tile does.
        """
        parts: list[bytes | memoryview] = [_START]
        for segment in self.segments[:-1]:
            parts += (
                _stacked_frame(segment, len(tiles)) if segment[1] == _BASELINE_FRAME else [segment]
            )
        parts.append(self.segments[-1])
        for index, tile in enumerate(tiles):
            if not self.starts(tile) or tile[-2:] != _END:
                raise ValueError("the tiles do not share one header")
            parts += [tile[len(self.stored) : -2], _RESTARTS[index % 8]]
        parts[-1] = _END
        return bytearray().join(parts)


def _stacked_frame(frame: bytes, count: int) -> list[bytes]:
    height, width = struct.unpack_from(">HH", frame, 5)
    sampling = frame[11::3]
    unit_px = 64 * max(both >> 4 for both in sampling) * max(both & 15 for both in sampling)
    return [
        frame[:5] + struct.pack(">H", height * count) + frame[7:],
        struct.pack(">BBHH", 0xFF, _RESTART_INTERVAL, 4, height * width // unit_px),
    ]


def _segments(stream: bytes | memoryview) -> tuple[list[bytes], int]:
    """Return the marker segments up to the scan header or the end, and their length in bytes."""
    if stream[:2] != _START:
        raise ValueError("not a JPEG stream")
    segments: list[bytes] = []
    at = 2
    while stream[at : at + 2] != _END and not (segments and segments[-1][1] == _SCAN):
        length = int.from_bytes(stream[at + 2 : at + 4])
        if length < 2 or stream[at] != 0xFF:
            raise ValueError("a JPEG header is damaged")
        segments.append(bytes(stream[at : at + 2 + length]))
        at += 2 + length
    return segments, at
