"""The once-per-arrangement measurements, against KLayout on the same layout flattened."""

import klayout.db as db
import numpy as np
import pytest

from hwflow.verify.faults import MAX_LOCATED, Findings, count_faults
from hwflow.verify.geometry.gds import UnreadableLayoutError, read_drawing
from hwflow.verify.geometry.pairs import locate, meeting
from hwflow.verify.geometry.shapes import from_region
from hwflow.verify.geometry.sheet import NETS_AT_ONCE, Contacts, drops_v, fork
from hwflow.verify.layout.rules import check_width_and_space

LAYER = (1, 0)


def random_hierarchy(seed, path):
    """Three levels of turned, mirrored and arrayed cells of random boxes, and the flat result."""
    rng, layout = np.random.default_rng(seed), db.Layout()
    layer, cells = layout.layer(*LAYER), [layout.create_cell(f"C{n}") for n in range(3)]
    for depth, cell in enumerate(cells):
        for x, y, width, height in rng.integers(1, 40, (2, 4)).tolist():
            cell.shapes(layer).insert(db.Box(0, 0, 20 * width, 20 * height).moved(60 * x, 60 * y))
        for turn, x, y in rng.integers(0, 8, (2 * bool(depth), 3)).tolist():
            trans, step = db.Trans(turn % 4, turn > 3, 700 * x, 700 * y), 2500 * depth**2
            steps = db.Vector(step, 0), db.Vector(0, step), 2, 2
            cell.insert(db.CellInstArray(cells[depth - 1].cell_index(), trans, *steps))
    layout.write(str(path))
    return db.Region(list(db.Region(cells[-1].begin_shapes_rec(layer)).each()))


@pytest.mark.parametrize("seed", range(12))
def test_width_and_space_agree_with_a_flat_check(seed, tmp_path):
    flat = random_hierarchy(seed, tmp_path / "a.gds")
    shapes, found = read_drawing(tmp_path / "a.gds").shapes(LAYER), Findings()
    assert (shapes.region() ^ flat).is_empty()
    check_width_and_space("x", shapes, (0.1, 0.15), found)
    for name, pairs in ("x width", flat.width_check(100)), ("x space", flat.space_check(150)):
        spots = [fault.at_um for fault in found.faults if fault.rule.name == name]
        ours = db.Region([db.DBox(0.004).moved(*at).to_itype(0.001) for at in spots])
        theirs = db.Region([spot.bbox() for spot in pairs.polygons(1).each_merged()])
        assert ours.not_interacting(theirs).is_empty()
        assert theirs.not_interacting(ours).is_empty()


def test_a_sliver_that_its_neighbours_widen_is_no_violation():
    boxes = [db.Box(0, 0, 1000, 500), db.Box(1000, 0, 1003, 500), db.Box(1003, 0, 2000, 500)]
    shapes, found = from_region(db.Region(boxes[0])), Findings()
    for each in boxes[1:]:
        shapes += from_region(db.Region(each))
    check_width_and_space("x", shapes, (0.1, 0.1), found)
    assert found.faults == []


def test_a_fault_in_an_arrayed_cell_is_counted_in_full_and_located_in_part(tmp_path):
    layout, found = db.Layout(), Findings()
    thin, top = layout.create_cell("THIN"), layout.create_cell("TOP")
    thin.shapes(layout.layer(*LAYER)).insert(db.Box(0, 0, 50, 500))
    steps = db.Vector(2000, 0), db.Vector(0, 2000), 100, 50
    top.insert(db.CellInstArray(thin.cell_index(), db.Trans(), *steps))
    layout.write(str(tmp_path / "a.gds"))
    check_width_and_space("x", read_drawing(tmp_path / "a.gds").shapes(LAYER), (0.1, 0.1), found)
    assert count_faults(found.faults)["drc_violations"] == 5000
    assert len(found.faults) == MAX_LOCATED + 1


def test_a_long_bent_trace_meets_only_what_it_touches():
    points = [db.Point(0, 0), db.Point(5_000_000, 0), db.Point(5_000_000, 5_000_000)]
    trace = from_region(db.Region(db.Path(points, 10_000).polygon()))
    dots = np.array([[2_000_000, 2_000_000], [5_000_000, 4_000_000], [10, 5_010]])
    assert locate(trace, dots).tolist() == [-1, 0, -1]
    assert len(meeting(trace).first) == 0


def test_an_enormous_array_is_refused_at_once(tmp_path):
    layout = db.Layout()
    dot, top = layout.create_cell("DOT"), layout.create_cell("TOP")
    steps = db.Vector(10, 0), db.Vector(0, 10), 30_000, 30_000
    top.insert(db.CellInstArray(dot.cell_index(), db.Trans(), *steps))
    layout.write(str(tmp_path / "a.gds"))
    with pytest.raises(UnreadableLayoutError, match="places more than"):
        read_drawing(tmp_path / "a.gds")


def metal(*boxes):
    return from_region(db.Region([db.Box(*box) for box in boxes]))


def test_traces_solved_together_each_drop_by_their_own_squares():
    """More of them than one batch holds, each with a length of its own, and every third slanted."""
    count, region, ends = NETS_AT_ONCE + 9, db.Region(), []
    for number in range(count):
        start = np.array([0, 100_000 * number])
        end = start + np.array([1_000_000 + 10_000 * number, 0 if number % 3 else 60_000])
        region.insert(db.Path([db.Point(*at.tolist()) for at in (start, end)], 10_000, 5000, 5000))
        ends.append((start, end))
    nets, (starts, ends) = from_region(region), np.swapaxes(ends, 0, 1)
    feeds, pads = (
        Contacts(np.tile(at, 2) + np.array([-4000, -4000, 4000, 4000]), locate(nets, at))
        for at in (starts, ends)
    )
    currents_a = np.linspace(0, 0.01, count)
    at_feeds, at_pads = drops_v(nets, feeds, currents_a, pads, 0.02, 0.1)
    assert at_pads == pytest.approx(0.1 * currents_a, rel=1e-3)
    squares = np.hypot(*(ends - starts).T) / 10_000
    assert at_feeds - at_pads == pytest.approx(0.02 * squares * currents_a, rel=0.02)


def test_a_shared_return_drops_what_a_ladder_of_resistors_does():
    # 10 µm wide: a stub of 50 squares joins the bus 100 squares from the pad and from the far end.
    net = metal((0, 0, 2_000_000, 10_000), (995_000, 0, 1_005_000, 510_000))
    feeds = Contacts(
        np.array([[995, 500, 1005, 510], [1990, 0, 2000, 10]]) * 1000, np.zeros(2, int)
    )
    pad = Contacts(np.array([[0, 0, 10_000, 10_000]]), np.zeros(1, int))
    at_feeds, at_pad = drops_v(net, feeds, np.array([0.01, 0.03]), pad, 0.02, 0.1)
    junction = 0.04 * (0.1 + 100 * 0.02)
    assert at_pad == pytest.approx([0.004])
    assert at_feeds == pytest.approx([junction + 0.01 * 1.0, junction + 0.03 * 2.0], rel=0.02)


def test_a_bridge_is_found_in_one_merged_polygon():
    traces = [(0, y, 3_000_000, y + 5_000) for y in (0, 20_000)]
    net = metal(*traces, (1_234_000, 0, 1_239_000, 25_000))
    at = fork(net, np.array([0, 0]), np.array([3_000_000, 0]), np.array([[0, 20_000]]))
    assert np.hypot(*(at - [1_236_500, 5_000])) < 5_000
