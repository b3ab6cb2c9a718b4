"""The most that hwflow reads. Each is checked against a header, before memory is spent."""

from hwflow.errors import InputError

MAX_VALUES = 2**31
"""Numbers in one dataset or array: 8 GiB as float32, or forty times MNIST."""
MAX_CLASSES = 1_000
MAX_TABLE_BYTES = 2**28
MAX_FILES = 2_000_000
MAX_FILE_BYTES = 2**28
MAX_IMAGE_PIXELS = 2**27
MAX_ARCHIVE_BYTES = 2**36
"""What an archive may unpack to."""


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` past `limit`; `what` reads as 'x.npz holds {} values'."""
    if count > limit:
        before, _, after = what.rpartition("{}")
        raise InputError(f"{before}{count:,}{after}, and the limit is {limit:,}. {remedy}")
