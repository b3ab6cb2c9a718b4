"""Give gdstk files under ASCII names, which are the only ones that it can open on Windows."""

import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def readable(path: Path) -> Iterator[Path]:
    """An ASCII name under which to read `path`, within the block."""
    if str(path).isascii():
        yield path
        return
    with _stand_in(path) as (real, plain):
        shutil.copyfile(real, plain)
        yield plain


@contextmanager
def writable(path: Path) -> Iterator[Path]:
    """An ASCII name under which to write, within the block, the file that then becomes `path`."""
    if str(path).isascii():
        yield path
        return
    with _stand_in(path) as (real, plain):
        yield plain
        shutil.copyfile(plain, real)


@contextmanager
def _stand_in(path: Path) -> Iterator[tuple[Path, Path]]:
    """The temporary folder bears the user's name too, so only a relative name is sure to do."""
    real = path.absolute()
    with TemporaryDirectory() as folder, chdir(folder):
        yield real, Path("layout")
