"""Datasets by name: fetched once, checked against their published hashes, and cached."""

import sys
from pathlib import Path

import numpy as np

from hwflow.config.cache import cache_folder
from hwflow.data.archives import read_members
from hwflow.data.dataset import Source
from hwflow.errors import HwflowError, InputError

RETRIES = 3
"""After a broken connection or a wrong hash, with a longer wait before each."""
CIFAR_ARCHIVE = "cifar-10-binary.tar.gz"
DOWNLOADS = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": (
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "cifar10": (
        "https://www.cs.toronto.edu/~kriz/",
        {CIFAR_ARCHIVE: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "cats-vs-dogs": (
        "https://download.microsoft.com/download/3/E/1/3E1C3F21-ECDB-4869-8368-6DEBA77B919F/",
        {
            "kagglecatsanddogs_5340.zip": (
                "b7974bd00a84a99921f36ee4403f089853777b5ae8d151c76a86e64900334af9"
            )
        },
    ),
}


def fetch(name: str) -> Path:
    """The cached copy of a named dataset: its one archive, or the folder of its files."""
    import pooch  # slow to import

    address, hashes = DOWNLOADS[name]
    folder = cache_folder() / name
    store = pooch.create(folder, address, registry=hashes, retry_if_failed=RETRIES)
    for file in hashes:
        try:
            store.fetch(file, progressbar=sys.stderr.isatty())
        except (OSError, ValueError) as error:
            raise HwflowError(
                f"Could not download {address}{file}: {error}\n"
                f"Put that file in {folder} yourself, or set data.source to a copy of the dataset."
            ) from None
    return folder if len(hashes) > 1 else folder / file


def read_cifar(path: Path) -> Source:
    """CIFAR-10's binary archive, whose records are a label and three 32 × 32 colour planes."""
    files = {place[-1]: content for place, content in read_members(path, (".bin", ".txt"))}
    parts = {}
    try:
        classes = np.array(files["batches.meta.txt"].decode().split())
        for part, prefix in (("train", "data_batch"), ("test", "test_batch")):
            batches = b"".join(files[name] for name in sorted(files) if name.startswith(prefix))
            records = np.frombuffer(batches, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
            parts[part] = records[:, 1:].reshape(-1, 3, 32, 32), classes[records[:, 0]]
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"{path} is not CIFAR-10's binary archive: {error}") from None
    return Source(parts)
