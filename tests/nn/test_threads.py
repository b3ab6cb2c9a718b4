import shutil
import subprocess
import sys
from pathlib import Path

from hwflow.nn import lanes

KERNEL = """
import numpy as np
from lanes import factor
from threads import threaded

@threaded
def scaled(workers, value):
    return factor() * value

print(scaled(1, 10))
"""


def test_an_edit_to_what_a_kernel_imports_is_never_served_from_the_cache(tmp_path):
    shutil.copy(Path(lanes.__file__).with_name("threads.py"), tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "kernel.py").write_text(KERNEL)

    def run_with(factor):
        (tmp_path / "lanes.py").write_text(f"import numba\nfactor = numba.njit(lambda: {factor})")
        command = [sys.executable, "-B", "-m", "kernels.kernel"]
        return int(subprocess.check_output(command, cwd=tmp_path))

    assert [run_with(2), run_with(3)] == [20, 30]
    assert list(tmp_path.rglob("*.nbi"))


ELSEWHERE = """
import importlib, re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numba, numpy as np, torch
from numba.core import caching

def refuse(self):
    raise PermissionError("read-only")

caching._CacheLocator.ensure_cache_path = refuse
import hwflow
root = Path(hwflow.__file__).parent
for path in root.rglob("*.py"):
    if re.search(r"njit|@compiled|@threaded", path.read_text("utf-8")) and "gpu" not in path.name:
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))

with mock.patch("sys.platform", "darwin"):
    threaded = importlib.reload(hwflow.nn.threads).threaded

@threaded
def summed(workers, totals):
    for worker in numba.prange(workers):
        for step in range(300_000):
            totals[worker] += np.sqrt(step) < 100
    return totals

with ThreadPoolExecutor(4) as pool:
    found = list(pool.map(lambda _: summed(2, np.zeros(2)).tolist(), range(40)))
assert found == [[10_000, 10_000]] * 40
print(numba.threading_layer())
"""


def test_kernels_run_with_nowhere_to_cache_and_without_openmp(tmp_path):
    """As on a Mac with a read-only install, called from several of a program's threads."""
    (script := tmp_path / "elsewhere.py").write_text(ELSEWHERE)
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "workqueue"
