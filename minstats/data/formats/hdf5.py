"""The arrays in an HDF5 file, through h5py."""

from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from minstats.data.cloud import Array
from minstats.data.formats.decode import decode
from minstats.data.limits import check_bytes, check_shape
from minstats.data.messages import failing_as, import_extra

DAMAGED = "is a truncated or damaged HDF5 file"


def read_hdf5(path: Path) -> dict[str, Array]:
    """Read the arrays at the top of the file, and if none of those could hold points, the arrays in its groups too."""
    h5py = import_extra("h5py", "hdf5", path)
    with _open(h5py, path) as file:
        with failing_as(DAMAGED):
            stored = _datasets(h5py, file)
            datasets = stored.values()
            refers_to_other_files = any(item.external or item.is_virtual for item in datasets)
            total_bytes = sum(item.nbytes for item in datasets)
            total_values = sum(item.size for item in datasets)
            filters = {name: _filters(item) for name, item in stored.items()}
        if refers_to_other_files:
            raise ValueError("keeps its data in other files, which are not followed")
        check_bytes(total_bytes)
        check_shape(total_values, 1)
        arrays = {}
        for name, item in stored.items():
            if all(map(h5py.h5z.filter_avail, filters[name])):
                cause = DAMAGED
            else:
                cause = f"compresses {name!r} with a plugin that h5py lacks; save it with gzip"
            with failing_as(cause):
                dtype = bytes if h5py.check_string_dtype(item.dtype) else None
                arrays[name] = np.asarray(item[()], dtype)
        return arrays


def _open(h5py: ModuleType, path: Path) -> Any:
    path.open("rb").close()  # If it cannot be opened, this raises a plain error such as "Permission denied".
    if not h5py.is_hdf5(path):
        raise ValueError("not an HDF5 file: it lacks the HDF5 signature")
    try:
        with failing_as(DAMAGED, exempt=BlockingIOError):
            return h5py.File(path, "r")
    except BlockingIOError:
        raise ValueError("is locked by a program that is writing it") from None


def _datasets(h5py: ModuleType, file: Any) -> dict[str, Any]:
    """Find the arrays that are to be read, without reading them."""
    found: dict[str, Any] = {}

    def collect(name: str | bytes, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:  # A placeholder has no shape.
            found[name if isinstance(name, str) else decode(name)] = item

    file.visititems(collect)  # It follows no link to another file.
    top = {name: item for name, item in found.items() if "/" not in name}
    if any(item.ndim > 1 or item.dtype.names for item in top.values()):
        return top
    return _short_names(found)


def _short_names(items: dict[str, Any]) -> dict[str, Any]:
    """Shorten a name such as scan/points to points, unless another group has an array of that name."""
    short = {name: name.rpartition("/")[2] for name in items}
    uses = Counter(short.values())
    return {short[name] if uses[short[name]] == 1 else name: item for name, item in items.items()}


def _filters(item: Any) -> list[int]:
    """Return the codes of the filters, such as gzip, through which an array was stored."""
    settings = item.id.get_create_plist()
    return [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
