"""Time `report` and `predict` beside the release. Each tree works on its own run of one flow.

This tree draws more figures of a run. So `report` is timed as it is, and then on the same work:
without the curves that the release has no figure for.
"""

from _designs import SMALL, WRITE_DIGIT
from _release import Command, Goal, Python, Row, compare

GOAL = Goal(must=2, aim=4)
DROP_NEW_CURVES = """
from pathlib import Path
for name in "verify/conditions.csv", "robustness/light.csv":
    Path("run", name).unlink(missing_ok=True)
curves, new = Path("run/robustness/masks.csv"), ("tilt_mrad", "reflectance", "absorption")
lines = curves.read_text().splitlines(keepends=True)
curves.write_text("".join(line for line in lines if not line.startswith(new)))
"""

if __name__ == "__main__":
    setup, files = [WRITE_DIGIT, Command("run flow.yaml -o run")], {"flow.yaml": SMALL.flow}
    report = Command("report run")
    compare(
        [
            Row("predict", Command("predict run digit.png"), GOAL, setup, files, repeats=2),
            Row("report, every figure", report, repeats=2),
            Row("report, the same figures", report, GOAL, [Python(DROP_NEW_CURVES)], repeats=2),
        ]
    )
