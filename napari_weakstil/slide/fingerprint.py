"""Name a slide by its bytes. Saved work is filed under this name, so it must never change.

No reader has a say in it, or upgrading a library could orphan that work.
"""

import hashlib
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import xxhash

from napari_weakstil.errors import StorageError
from napari_weakstil.storage import cache_folder, write_text

_WHOLE_BYTES = 8 * 2**20
_BLOCKS, _BLOCK_BYTES = 64, 16 * 2**10

_TIFF_ORDERS = {b"II": "<", b"MM": ">"}
_BIG_TIFF, _COMPRESSION_TAG, _LENGTH_TAGS, _UNCOMPRESSED = 43, 259, (279, 325), 1
_TIFF_INTEGERS = {3: "H", 4: "I", 16: "Q"}
_MAX_PAGES, _MAX_TAGS, _MAX_TILES = 100, 1000, 2**23
# A label or thumbnail may be stored plainly beside a compressed scan.
_MAX_PLAIN_SHARE = 0.1
# CZI, Sakura's SQLite, and DICOM with a JPEG transfer syntax.
_COMPRESSED_HEADER = re.compile(
    rb"ZISRAWFILE|SQLite format|.{128}DICM.{0,1000}1\.2\.840\.10008\.1\.2\.4\.", re.DOTALL
)


def file_fingerprint(path: Path) -> str:
    """Of the file, and of those that hold or index its pixels."""
    digests = [_digest(each) for each in (path, *_companions(path))]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def folder_fingerprint(folder: Path) -> str:
    """Of a zarr array's chunks."""
    chunks = chunk_files(folder)
    paths = list(chunks.values())
    if _are_alike([path.stat().st_size for path in paths]):
        return hashlib.sha256(f"{list(chunks)} {_whole_digest(paths)}".encode()).hexdigest()
    return sampled_chunks_digest(chunks)


def chunk_files(folder: Path) -> dict[str, Path]:
    paths = (path for path in folder.rglob("[0-9]*") if path.is_file())
    return dict(sorted((path.relative_to(folder).as_posix(), path) for path in paths))


def sampled_chunks_digest(chunks: dict[str, Path]) -> str:
    """From the names and sizes of all, and the middle of some."""
    digest, step = hashlib.sha256(), max(len(chunks) // _BLOCKS, 1)
    for index, (name, path) in enumerate(chunks.items()):
        size_bytes = path.stat().st_size
        digest.update(f"{name} {size_bytes}".encode())
        if index % step == 0:
            with path.open("rb") as file:
                file.seek(max(size_bytes - _BLOCK_BYTES, 0) // 2)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def samples_of(file: BinaryIO, size_bytes: int) -> Iterator[bytes]:
    for block in range(_BLOCKS + 1):
        file.seek((size_bytes - _BLOCK_BYTES) * block // _BLOCKS)
        yield file.read(_BLOCK_BYTES)


def _digest(path: Path) -> str:
    """Other pixels compress to another length, so samples and lengths tell such files apart."""
    size_bytes = path.stat().st_size
    if size_bytes > _WHOLE_BYTES:
        with path.open("rb") as file:
            lengths = _compressed_lengths(file, size_bytes)
            if lengths is not None:
                parts = f"{size_bytes} ".encode(), lengths, *samples_of(file, size_bytes)
                return hashlib.sha256(b"".join(parts)).hexdigest()
    return _whole_digest([path])


def _whole_digest(paths: Sequence[Path]) -> str:
    """Reading gigabytes takes seconds, so the answer is kept until a file is touched."""
    stats = [path.stat() for path in paths]
    states = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino) for each in stats]
    key = hashlib.sha256(ascii((paths[:1], states)).encode()).hexdigest()
    kept = cache_folder() / "fingerprints" / key[:32]
    with suppress(OSError):
        return kept.read_text("ascii", "replace")
    digest = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)  # type: ignore[arg-type, return-value]
    if sum(each.st_size for each in stats) > _WHOLE_BYTES:
        with suppress(StorageError):
            write_text(kept, digest.hexdigest())
    return digest.hexdigest()


def _compressed_lengths(file: BinaryIO, size_bytes: int) -> bytes | None:
    """A TIFF's tables of tile lengths. None unless the file is known to be compressed."""
    header = file.read(_BLOCK_BYTES)
    if header[:2] not in _TIFF_ORDERS or _COMPRESSED_HEADER.match(header):
        return b"" if _COMPRESSED_HEADER.match(header) else None
    tables, plain_bytes = [], 0
    # The offsets of an NDPI over 4 GB lead astray. They do so alike every time.
    with suppress(struct.error, LookupError, OverflowError, ValueError):
        for tags in islice(_tiff_pages(file, header), _MAX_PAGES):
            lengths = tags.get(_LENGTH_TAGS[1]) or tags[_LENGTH_TAGS[0]]
            tables.append(struct.pack(f"<{len(lengths)}Q", *lengths))
            is_plain = tags.get(_COMPRESSION_TAG, (_UNCOMPRESSED,))[0] == _UNCOMPRESSED
            if is_plain or (len(lengths) > 2 and _are_alike(lengths)):
                plain_bytes += sum(lengths)
    return b"".join(tables) if plain_bytes < _MAX_PLAIN_SHARE * size_bytes else None


def _tiff_pages(file: BinaryIO, header: bytes) -> Iterator[dict[int, tuple[int, ...]]]:
    order = _TIFF_ORDERS[header[:2]]
    is_big = struct.unpack_from(f"{order}H", header, 2)[0] == _BIG_TIFF
    count_code, offset_code, width = ("Q", "Q", 8) if is_big else ("H", "I", 4)

    def read(layout: str) -> tuple[int, ...]:
        return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

    (offset,) = struct.unpack_from(order + offset_code, header, width)
    while offset:
        file.seek(offset)
        entries = [
            (*read(f"HH{offset_code}"), file.tell(), *read(offset_code))
            for _ in range(min(read(count_code)[0], _MAX_TAGS))
        ]
        (offset,), tags = read(offset_code), {}
        for tag, kind, count, in_place, elsewhere in entries:
            if tag in (_COMPRESSION_TAG, *_LENGTH_TAGS):
                layout = f"{min(count, _MAX_TILES)}{_TIFF_INTEGERS[kind]}"
                file.seek(in_place if struct.calcsize(order + layout) <= width else elsewhere)
                tags[tag] = read(layout)
        yield tags


def _are_alike(lengths: Sequence[int]) -> bool:
    """As without compression, or at a fixed rate. Pieces at the border may be shorter."""
    return 2 * lengths.count(max(lengths, default=0)) >= len(lengths)


def _companions(path: Path) -> list[Path]:
    """An MRXS file is a preview, and a VMS or VMU file a list of names."""
    if path.suffix.lower() == ".mrxs":
        inside = path.with_suffix("").glob("*")
        return sorted(p for p in inside if p.name.lower() in ("index.dat", "slidedat.ini"))
    if path.suffix.lower() in (".vms", ".vmu"):
        names = re.findall(r"(?m)^ImageFile[^=]*=(.*\S)", path.read_text("utf-8", "replace"))
        return [path.with_name(name) for name in names]
    return []
