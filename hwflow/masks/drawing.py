"""assembly.svg: the bench from the side, a plate from the front, and the camera's regions."""

import math
from pathlib import Path
from xml.etree import ElementTree

from hwflow.design.bench_layout import Part, camera_grid, parts, regions
from hwflow.design.free_space import FreeSpace

INK, QUIET, GLASS, MARK, BEAM = "#1c2430", "#586273", "#cfe5f5", "#d55e00", "#009e73"
# All lengths on the sheet are in its own pixels.
MARGIN, PART_STEP, LEAST_WIDTH, LINE = 40, 190, 900, 16
AXIS_Y, HALF_APERTURE, PLATE_WIDTH, TOOTH = 150, 48, 24, 7
FRONT_Y, FRONT_SIDE = 345, 230
LEGEND_ROWS, MOST_IN_LEGEND, LONGEST_MEANING = 14, 28, 26


class _Sheet:
    """An SVG document. ElementTree escapes the classes' names."""

    def __init__(self, width: float, height: float) -> None:
        self.root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.root.attrib |= {"viewBox": f"0 0 {width} {height}", "width": f"{width}"}
        self.root.attrib |= {"height": f"{height}", "font-family": "sans-serif", "font-size": "12"}
        self.box(0, 0, width, height, "white", "none")

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        named = {key.replace("_", "-"): f"{value}" for key, value in attributes.items()}
        return ElementTree.SubElement(self.root, tag, named)

    def box(self, x: float, y: float, width: float, height: float, fill: str, edge: str) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, stroke=edge)

    def line(self, points: list[tuple[float, float]], colour: str = INK, **style: object) -> None:
        listed = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polyline", **{"points": listed, "stroke": colour, "fill": "none"} | style)

    def text(self, x: float, y: float, words: str, anchor: str = "start", **style: object) -> None:
        element = self.add("text", **{"x": x, "y": y, "text_anchor": anchor, "fill": INK} | style)
        element.text = "".join(letter if letter.isprintable() else " " for letter in words)

    def heading(self, x: float, y: float, words: str) -> None:
        self.text(x, y, words, font_weight="bold", font_size=14)


def write_drawing(stack: FreeSpace, classes: tuple[str, ...], path: Path) -> int:
    """Write the sheet that a bench is built from, and return its width in pixels."""
    listed = parts(stack)
    width = max(LEAST_WIDTH, 4 * MARGIN + PART_STEP * (len(listed) - 1))
    sheet = _Sheet(width, FRONT_Y + FRONT_SIDE + 70)
    _side_view(sheet, stack, listed, width)
    _front_view(sheet, stack)
    _camera_view(sheet, stack, classes)
    ElementTree.ElementTree(sheet.root).write(path, encoding="utf-8", xml_declaration=True)
    return width


def length(length_um: float) -> str:
    """In the unit that suits it, to five digits."""
    if length_um < 1:
        return f"{length_um * 1000:.5g} nm"
    return f"{length_um / 1000:.5g} mm" if length_um >= 1000 else f"{length_um:.5g} µm"


def round_length_um(most_um: float) -> float:
    """The longest of 1, 2 and 5 times a power of ten that is within `most_um`, for a scale bar."""
    decade_um = 10.0 ** math.floor(math.log10(most_um))
    return max(step * decade_um for step in (1, 2, 5) if step * decade_um <= most_um)


def _side_view(sheet: _Sheet, stack: FreeSpace, listed: list[Part], width: float) -> None:
    plate = stack.plate
    medium = "air" if plate.ambient_index == 1 else f"index {plate.ambient_index:g}"
    sheet.heading(MARGIN, 30, f"From the side, in light of {length(plate.wavelength_um)}")
    sheet.text(MARGIN, 48, "Gaps run from face to face. They are not drawn to scale.", fill=QUIET)
    sheet.line([(MARGIN / 2, AXIS_Y), (width - 2 * MARGIN, AXIS_Y)], BEAM, stroke_dasharray="8 4")
    sheet.line([(MARGIN, AXIS_Y - 5), (MARGIN + 10, AXIS_Y), (MARGIN, AXIS_Y + 5)], BEAM)
    step, last_face = (width - 4 * MARGIN) / (len(listed) - 1), 0.0
    for number, part in enumerate(listed):
        x = 2 * MARGIN + number * step
        first_face, face = _symbol(sheet, part, x)
        sheet.text(x, AXIS_Y - HALF_APERTURE - 22, part.name, "middle", font_weight="bold")
        for row, words in enumerate(_facts(part)):
            sheet.text(x, AXIS_Y + HALF_APERTURE + 62 + LINE * row, words, "middle", fill=QUIET)
        if number:
            _dimension(sheet, last_face, first_face, f"{length(part.air_before_um)} of {medium}")
        last_face = face


def _facts(part: Part) -> list[str]:
    if part.focal_um:
        return [f"f = {length(part.focal_um)}", f"{length(part.width_um)} clear"]
    thickness = [f"{length(part.thickness_um)} thick"] if part.thickness_um else []
    iris = [f"iris of {length(part.iris_um)}"] if part.iris_um else []
    return [f"{length(part.width_um)} × {length(part.height_um)}", *thickness, *iris]


def _symbol(sheet: _Sheet, part: Part, x: float) -> tuple[float, float]:
    """Draw a part, and return where its first and last faces are."""
    top, bottom = AXIS_Y - HALF_APERTURE, AXIS_Y + HALF_APERTURE
    if part.kind == "lens":
        sheet.add("ellipse", cx=x, cy=AXIS_Y, rx=8, ry=HALF_APERTURE + 12, fill=GLASS, stroke=INK)
        return x, x
    if part.kind in ("input", "camera"):
        sheet.box(x - 8 * (part.kind == "input"), top, 8, 2 * HALF_APERTURE, QUIET, INK)
        return x, x
    half = PLATE_WIDTH / 2 if part.thickness_um else 2
    outline = [(x - half, bottom), (x - half, top)]
    for y in range(top, bottom, 8):
        face = x + half - TOOTH * (y // 8 % 3) / 2 * bool(part.thickness_um)
        outline += [(face, y), (face, y + 8)]
    sheet.line([*outline, outline[0]], fill=GLASS)
    for y in (top - 12, bottom):
        sheet.box(x - half, y, 2 * half, 12, INK, INK)
    return x - half, x + half


def _dimension(sheet: _Sheet, start: float, end: float, words: str) -> None:
    y = AXIS_Y + HALF_APERTURE + 36
    sheet.line([(start, y), (end, y)], MARK)
    for x, inward in ((start, 7), (end, -7)):
        sheet.line([(x, y - 22), (x, y + 5)], MARK, stroke_width=0.5)
        sheet.line([(x + inward, y - 3), (x, y), (x + inward, y + 3)], MARK)
    sheet.text((start + end) / 2, y - 6, words, "middle", fill=MARK, font_weight="bold")


def _front_view(sheet: _Sheet, stack: FreeSpace) -> None:
    sheet.heading(MARGIN, FRONT_Y - 16, "A mask, seen from the camera")
    x, y, rim = MARGIN, FRONT_Y, 35
    sheet.box(x, y, FRONT_SIDE, FRONT_SIDE, INK, INK)
    sheet.box(x + rim, y + rim, FRONT_SIDE - 2 * rim, FRONT_SIDE - 2 * rim, GLASS, "none")
    sheet.box(x + rim, y + rim, 10, 10, MARK, "none")
    sheet.text(x + rim + 15, y + rim + 12, "row 0, column 0")
    sheet.text(x + FRONT_SIDE / 2, y + FRONT_SIDE - 12, "opaque surround", "middle", fill="white")
    middle_x, middle_y = x + FRONT_SIDE / 2, y + FRONT_SIDE / 2
    sheet.line([(middle_x + 35, middle_y), (middle_x, middle_y), (middle_x, middle_y - 35)])
    sheet.text(middle_x + 40, middle_y + 4, "x")
    sheet.text(middle_x, middle_y - 40, "y", "middle")
    if not stack.plate.thin:
        sheet.line([(x + 18, y + 60), (x + 18, y + 18), (x + 100, y + 18)], "white", stroke_width=5)
        notes = [
            "A printed plate has this key at its top left.",
            "An etched one has its label below.",
        ]
        for row, words in enumerate(notes):
            sheet.text(x, y + FRONT_SIDE + 20 + LINE * row, words, fill=QUIET)


def _camera_view(sheet: _Sheet, stack: FreeSpace, classes: tuple[str, ...]) -> None:
    grid, listed = camera_grid(stack), regions(stack, classes)
    x, y, scale = 2 * MARGIN + FRONT_SIDE + 15, FRONT_Y, FRONT_SIDE / max(grid.rows, grid.columns)
    sheet.heading(x, y - 16, "The camera's regions, seen the same way")
    sheet.box(x, y, grid.columns * scale, grid.rows * scale, "#f1f4f8", QUIET)
    for number, region in enumerate(listed, 1):
        left, top = x + region.left * scale, y + region.top * scale
        width, height = region.columns * scale, region.rows * scale
        sheet.box(left, top, width, height, GLASS, MARK)
        size = min(12, max(7, 0.6 * height))
        middle = left + width / 2, top + height / 2 + size / 3
        sheet.text(*middle, f"{number}", "middle", font_size=size)
    bar_um = round_length_um(grid.width_um / 3)
    bar_end, bar_y = x + bar_um / grid.pitch_um * scale, y + FRONT_SIDE + 16
    sheet.line([(x, bar_y), (bar_end, bar_y)], stroke_width=3)
    sheet.text(bar_end + 6, bar_y + 4, length(bar_um))
    reading_um = listed[0].columns / listed[0].readings_across * grid.pitch_um
    sheet.text(x, bar_y + 20, f"A reading sums a square of {length(reading_um)}.", fill=QUIET)
    legend = [f"{n}: {region.meaning}"[:LONGEST_MEANING] for n, region in enumerate(listed, 1)]
    if len(legend) > MOST_IN_LEGEND:
        legend[MOST_IN_LEGEND - 1 :] = ["and more in camera.csv"]
    for index, words in enumerate(legend):
        column, row = divmod(index, LEGEND_ROWS)
        sheet.text(x + FRONT_SIDE + 20 + 155 * column, y + 12 + LINE * row, words)
