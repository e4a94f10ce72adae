"""Decode a JPEG 2000 tile at reduced scale, by leaving out its finest wavelet levels.

Pillow can do that, but holds the GIL meanwhile; imagecodecs frees it, but has no such option. So
the header is rewritten to describe the smaller image, whose packets come first (ISO 15444-1, A.5,
A.6 and B.12).
"""

import struct

import imagecodecs

from napari_weakstil.slide.base import Pixels

_SIZ, _COD, _QCD, _QCC, _COM, _SOT = 0xFF51, 0xFF52, 0xFF5C, 0xFF5D, 0xFF64, 0xFF90
_START_OF_DATA = b"\xff\x93"
_LAYERS_FIRST, _RESOLUTIONS_FIRST = 0, (1, 2)
_BANDS_A_LEVEL = 3
# By quantization style: none, derived from one value, or a value for each band.
_BYTES_A_BAND = (1, 0, 2)


def decode_reduced(codestream: memoryview, shrink: int) -> Pixels:
    """The components as they are stored, at one size. Raises ValueError for other layouts."""
    try:
        return imagecodecs.jpeg2k_decode(_reduced(codestream, shrink), numthreads=1)
    except (struct.error, IndexError, RuntimeError) as error:
        raise ValueError(f"not a plain JPEG 2000 tile: {error}") from error


def _reduced(codestream: memoryview, shrink: int) -> bytes:
    dropped = shrink.bit_length() - 1
    parts, at = [bytes(codestream[:2])], 2
    while dropped:
        marker, length = struct.unpack_from(">HH", codestream, at)
        if marker == _SOT:
            if codestream[at + 2 + length :][:2] != _START_OF_DATA:
                raise ValueError("the tile has a header of its own")
            break
        body = _rewritten(marker, bytearray(codestream[at + 4 : at + 2 + length]), dropped)
        parts += [struct.pack(">HH", marker, len(body) + 2), bytes(body)]
        at += 2 + length
    return b"".join([*parts, codestream[at:]])


def _rewritten(marker: int, body: bytearray, dropped: int) -> bytearray:
    if marker == _SIZ:
        width, height, x, y, tile_width, tile_height = struct.unpack_from(">6I", body, 2)
        if x or y or tile_width < width or tile_height < height:
            raise ValueError("the tile is itself tiled")
        size = -(-width >> dropped), -(-height >> dropped)
        struct.pack_into(">6I", body, 2, *size, 0, 0, *size)
    elif marker == _COD:
        has_precincts, order, layers = body[0] & 1, body[1], int.from_bytes(body[2:4])
        if order not in _RESOLUTIONS_FIRST and (order, layers) != (_LAYERS_FIRST, 1):
            raise ValueError("the packets are not in order of resolution")
        body[5] -= dropped
        del body[len(body) - has_precincts * dropped :]
    elif marker in (_QCD, _QCC):
        style = body[marker == _QCC] & 0x1F
        del body[len(body) - _BANDS_A_LEVEL * dropped * _BYTES_A_BAND[style] :]
    elif marker != _COM:
        raise ValueError(f"marker {marker:X} is not handled")
    return body
