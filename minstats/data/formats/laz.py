"""LAZ, through lazrs. That library panics or aborts on a damaged file, so the file is checked first."""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from minstats.data.messages import failing_as, import_extra

POINTWISE = 1  # The compressor of LASzip 1, which has no chunks.
# The point formats of LAS 1.4 are compressed in layers, about one for each field. This is how many each format has.
LAYER_COUNTS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
CHUNK_POINTS = 50_000  # What LASzip writes by default.
# A record is named by a user id of 16 bytes and a number. A cloud-optimised file's index is in copc 1 and copc 1000.
COPC_RECORD = re.compile(rb"copc\0{12}(\x01\x00|\xe8\x03)")
SUPERSEDED = struct.pack("<16sH", b"LASF_Spec", 7)  # The name by which the standard cancels a record.
DAMAGED = "its compressed points are truncated or damaged"

# The LASzip record: the compressor, the coder with its version and options, the points in a chunk, the number and
# the offset of special records, and then a list of what a point holds.
COMPRESSOR_AND_CHUNK_SIZE = "<H10xI"  # The ten bytes between them are the coder.
CODER = slice(2, 12)
CHUNK_SIZE = slice(12, 16)
POINT_ITEMS = slice(32, None)
CHUNKED = 2  # The first compressor that has chunks.
VARYING_CHUNK_SIZE = (0, 2**32 - 1)
NO_SPECIAL_RECORDS = (-1, -1)

TABLE_OFFSET_BYTES = 8  # The compressed points start with the offset of their table of chunks.
# Where the LAS header keeps its offsets to what follows the points.
WAVEFORMS_OFFSET_AT = 227
EXTENDED_RECORDS_OFFSET_AT = 235


@contextmanager
def decompressing(path: Path, header: Any) -> Iterator[None]:
    """Check the file that has this header, and let laspy read its points inside this context."""
    lazrs = import_extra("lazrs", "las", path)
    with failing_as("its LASzip record is missing or damaged"):
        record = header.vlrs.get("LasZipVlr")[0]
        settings = record.record_data
        compressor, chunk_points = struct.unpack_from(COMPRESSOR_AND_CHUNK_SIZE, settings)
        point_bytes = lazrs.LazVlr(settings).item_size()
    if point_bytes != header.point_format.size:
        raise ValueError("its LASzip record does not fit its point format")
    if compressor == POINTWISE:  # lazrs needs a chunk size even so: all the points are one chunk.
        as_one_chunk = bytearray(settings)
        as_one_chunk[CHUNK_SIZE] = struct.pack("<I", header.point_count)
        record.record_data = bytes(as_one_chunk)
    else:
        varying = chunk_points in VARYING_CHUNK_SIZE
        with path.open("rb") as file:
            _check_chunk_table(file, header.offset_to_point_data, varying)
            if header.point_format.id in LAYER_COUNTS:
                _check_layers(file, header, None if varying else chunk_points)
    try:
        with failing_as(DAMAGED):
            yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # It cannot be imported.
            raise
        raise ValueError(DAMAGED) from error


def copy_with_points(source: Path, target: Path, header: Any, pieces: Iterable[bytes]) -> None:
    """Copy a file with other points, which `pieces` may read from it. What lies before and after them is kept."""
    lazrs = import_extra("lazrs", "las", source)
    old_record = header.vlrs.get("LasZipVlr")[0].record_data
    # The copy has chunks of one size and no index of them, since an index holds places in the old file.
    old_method = old_record[0]  # The compressor's number fits its first byte.
    method = max(old_method, CHUNKED)
    settings = struct.pack("<H10sIqq", method, old_record[CODER], CHUNK_POINTS, *NO_SPECIAL_RECORDS)
    new_record = settings + old_record[POINT_ITEMS]
    offsets = {
        WAVEFORMS_OFFSET_AT: header.start_of_waveform_data_packet_record,
        EXTENDED_RECORDS_OFFSET_AT: header.start_of_first_evlr,
    }
    # An offset is 0 if the file lacks that part.
    offsets = {at: offset for at, offset in offsets.items() if offset > header.offset_to_point_data}
    with source.open("rb") as file, target.open("wb") as copy:
        before_points = file.read(header.offset_to_point_data).replace(old_record, new_record)
        copy.write(COPC_RECORD.sub(SUPERSEDED, before_points))

        compressor = lazrs.LasZipCompressor(copy, lazrs.LazVlr(new_record))
        for piece in pieces:
            compressor.compress_many(piece)
        compressor.done()

        old_end_of_points = min([*offsets.values(), _size(file)])
        new_end_of_points = copy.seek(0, os.SEEK_END)
        file.seek(old_end_of_points)
        copy.write(COPC_RECORD.sub(SUPERSEDED, file.read()))
        # What follows the points has moved, so the header's offsets to it must too.
        for at, offset in offsets.items():
            copy.seek(at)
            copy.write(struct.pack("<Q", offset + new_end_of_points - old_end_of_points))


def _check_chunk_table(file: BinaryIO, points_at: int, varying: bool) -> None:
    """Check the table that follows the points, since lazrs allocates for as many chunks as it promises."""
    size = _size(file)
    (table_at,) = _unpack(file, points_at, "<q")
    if table_at <= points_at:  # A writer that could not seek back put the offset at the end.
        last_offset_at = size - TABLE_OFFSET_BYTES
        (table_at,) = _unpack(file, last_offset_at, "<q")
        has_table = points_at < table_at <= last_offset_at
        if not has_table and not varying:
            return  # Chunks of one size can be read in order without a table.
    if table_at > points_at:
        _version, chunk_count = _unpack(file, table_at, "<II")
        if chunk_count <= size:  # Each chunk takes at least one byte of the file.
            return
    raise ValueError("its table of compressed chunks is missing or damaged")


def _check_layers(file: BinaryIO, header: Any, chunk_points: int | None) -> None:
    """Check that the chunks end inside the file, since lazrs allocates whatever their sizes say.

    A chunk has one raw point, a count of its points, the size of each layer, and then the layers.
    """
    layers = LAYER_COUNTS[header.point_format.id] + header.point_format.num_extra_bytes
    chunk_at = header.offset_to_point_data + TABLE_OFFSET_BYTES
    points_left = header.point_count
    while points_left > 0:
        count, *layer_sizes = _unpack(file, chunk_at + header.point_format.size, f"<I{layers}I")
        chunk_at = file.tell() + sum(layer_sizes)
        points_left -= chunk_points or count
    if chunk_at > _size(file):
        raise ValueError(DAMAGED)


def _unpack(file: BinaryIO, at: int, layout: str) -> tuple[int, ...]:
    length = struct.calcsize(layout)
    if at + length > _size(file):
        raise ValueError(DAMAGED)
    file.seek(at)
    return struct.unpack(layout, file.read(length))


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
