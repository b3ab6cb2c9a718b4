"""Time `report` and `predict` beside the release. Each tree works on its own run of one flow."""

from _designs import SMALL, WRITE_DIGIT
from _release import Command, Goal, Row, compare

GOAL = Goal(must=2, aim=4)

if __name__ == "__main__":
    setup, files = [WRITE_DIGIT, Command("run flow.yaml -o run")], {"flow.yaml": SMALL.flow}
    compare(
        [
            Row("report", Command("report run"), GOAL, setup, files, repeats=2),
            Row("predict", Command("predict run digit.png"), GOAL, repeats=2),
        ]
    )
