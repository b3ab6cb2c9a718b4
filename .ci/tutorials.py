"""Run the tutorials exactly as they are written, each in a new, empty folder.

    python .ci/tutorials.py [PAGE ...] [--keep FOLDER]

Every `sh` block goes to bash and every `python` block to a new Python, in the order of the page.
`hwflow` and `python` are those on PATH, so this tests whatever installation is active.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": ["python", "-c"]}
LEAST_BENCH_ACCURACY = 0.8
"""Far above guessing, and far enough below the tutorials' own figures to hold on any processor."""


def follow(page: Path, folder: Path) -> None:
    """Run the page's blocks in `folder`, and exit at the first that fails."""
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start()) + 1
        print(f"--- {page.name}, line {line}", flush=True)
        if status := subprocess.run([*INTERPRETERS[language], code], cwd=folder).returncode:
            sys.exit(f"{page}:{line}: this {language} block ended with exit code {status}.")


def check_result(page: Path, folder: Path) -> None:
    """A tutorial that runs, but ends with hardware that cannot classify, has failed too."""
    runs = [json.loads(path.read_bytes()) for path in folder.glob("runs/*/metrics.json")]
    accuracies = [run["bench"]["bench_accuracy"] for run in runs if "bench" in run]
    if min(accuracies, default=0) < LEAST_BENCH_ACCURACY:
        sys.exit(f"{page}: the bench accuracies {accuracies} do not reach {LEAST_BENCH_ACCURACY}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", type=Path, default=sorted(DOCS.glob("tutorial-*.md")))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work here, and keep the files")
    arguments = parser.parse_args()
    if not arguments.pages:
        sys.exit(f"There is no tutorial in {DOCS}.")
    with tempfile.TemporaryDirectory() as scratch:
        for page in arguments.pages:
            folder = Path(arguments.keep or scratch, page.stem)
            folder.mkdir(parents=True)
            follow(page, folder)
            check_result(page, folder)
            print(f"--- {page.name} passed", flush=True)


if __name__ == "__main__":
    main()
