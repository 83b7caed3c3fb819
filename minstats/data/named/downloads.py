"""The data sets that are downloaded by name, once, into the user's cache."""

import sys
from dataclasses import dataclass
from pathlib import Path

from minstats.data.cache import cache_folder
from minstats.errors import MinstatsError

TIMEOUT_SECONDS = 30  # Of silence from a mirror, after which the next is tried.


@dataclass(frozen=True)
class Source:
    """Where a data set's files can be fetched, and how to know that they are whole."""

    mirrors: tuple[str, ...]
    checksums: dict[str, str]  # By file name. They are SHA-256, unless a prefix names another hash.


SOURCES = {
    "mnist": Source(
        ("https://ossci-datasets.s3.amazonaws.com/mnist/", "https://storage.googleapis.com/cvdf-datasets/mnist/"),
        {
            "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    "cifar10": Source(
        ("https://www.cs.toronto.edu/~kriz/",),
        {"cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "modelnet10": Source(
        ("http://3dvision.princeton.edu/projects/2014/3DShapeNets/",),
        {"ModelNet10.zip": "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51"},
    ),
    "modelnet40": Source(
        ("http://modelnet.cs.princeton.edu/",), {"ModelNet40.zip": "md5:79bcee68fdf02f581938ba15f4cdca51"}
    ),
}


def download(name: str) -> Path:
    """Fetch a data set, and return its archive or the folder of its files. What passes its checksum is kept."""
    source = SOURCES[name]
    folder = cache_folder() / name
    files = [_fetch(name, source, file, folder) for file in source.checksums]
    return files[0] if len(files) == 1 else folder


def _fetch(name: str, source: Source, file: str, folder: Path) -> Path:
    """Fetch one file from the first mirror that has it whole."""
    import pooch

    for mirror in source.mirrors:
        try:
            downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
            return Path(pooch.retrieve(mirror + file, source.checksums[file], file, folder, downloader=downloader))
        except ValueError:
            cause = "its checksum is wrong"
        except OSError as error:  # The network's errors are among these.
            cause = _cause(error)
    raise MinstatsError(
        f"{name}: could not download {file} ({cause}). Get {', '.join(source.checksums)} from "
        f"{source.mirrors[0]} and put {'them' if len(source.checksums) > 1 else 'it'} in {folder}, "
        "or give the path of your own copy"
    )


def _cause(error: OSError) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return error.strerror if isinstance(error.strerror, str) else "the connection failed"
