"""Run every benchmark, or those named: python -m benchmarks [mesh diffraction ...]."""

import subprocess
import sys
from pathlib import Path

scripts = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
if unknown := set(sys.argv[1:]) - set(scripts):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(scripts)}.")
for name in sys.argv[1:] or scripts:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, scripts[name]], check=True)
