import base64
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import klayout.db
import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests.commands import hwflow, write_flow

AWKWARD = ["<script>alert(1)</script>", r"$\price$", "猫"]
OPTICS = {"size": 8, "layers": 2, "binning": 4, "spacing_um": 1500}
SWEEP = {"lateral_px": [0.5], "axial_share": [], "depth": [0.1], "trials": 2}


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed((run / "report" / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text.strip()] * bool(text.strip())

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]

    def images(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        return [base64.b64decode(source.partition(",")[2]) for source in sources]


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    """A run of every step, on three digits with awkward names."""
    folder = tmp_path_factory.mktemp("cascade")
    digits = load_digits(n_class=3)
    np.savez(folder / "data.npz", x=digits.images / 16, y=np.array(AWKWARD)[digits.target])
    flow = write_flow(
        folder,
        description="<b>bold</b>",
        process="etched-silica",
        data={"source": "data.npz"},
        model={"kind": "cascade", "optics": OPTICS},
        train={"epochs": 3},
        prune={"remove_ps": True, "budget": {"heaters": 12}, "rounds": 2, "weight_baseline": [0.5]},
        quantize={"levels": 4},
        controls={"epochs": 20},
        robustness={"trials": 2, "sigmas_pi": [0.1], "chips": 0, "masks": SWEEP},
    )
    return folder / "run", hwflow("run", flow, "-o", folder / "run")[0]


def test_every_figure_is_in_the_page_and_saved_for_print(cascade):
    run, metrics = cascade
    names = ["accuracy", "alignment", "confusion", "detector", "learning", "masks", "pruning"]
    names += ["conditions", "exposure", "robustness", "shifters"]
    assert metrics["report"]["figures"] == sorted([*names, "chip", "layout"])
    saved = [run / "report" / "figures" / f"{name}.png" for name in names]
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in saved)
    saved += [run / "report" / "figures" / name for name in ("chip.svg", "layout.svg")]
    assert sorted(Page(run).images()) == sorted(path.read_bytes() for path in saved)


def test_the_page_needs_no_other_file_and_users_text_stays_text(cascade):
    page = Page(cascade[0])
    links = [
        value for _, given in page.tags for key, value in given.items() if key in ("src", "href")
    ]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert {*AWKWARD, "<b>bold</b>"} <= set(page.texts)
    assert [tag for tag, _ in page.tags if tag in ("script", "b")] == ["script"]


def test_the_headlines_are_the_steps_own_figures(cascade):
    page, metrics = Page(cascade[0]), cascade[1]
    accuracy = float(page.after("Test accuracy (read back)").rstrip("%")) / 100
    assert accuracy == pytest.approx(metrics["verify"]["readback_accuracy"], abs=1e-4)
    assert int(page.after("Heaters")) == metrics["export-gds"]["heaters"]
    assert page.after("Checks") == "passed"
    assert any("data.npz" in text and "class scores 33." in text for text in page.texts)
    assert set(metrics["report-power"]["assumed"]) <= set(page.texts)


def test_a_control_that_matches_the_design_comes_before_the_headlines(cascade):
    page, controls = Page(cascade[0]), cascade[1]["controls"]
    assert controls["design_accuracy"] == cascade[1]["compile"]["test_accuracy"]
    assert controls["linear_test_accuracy"] >= controls["design_accuracy"] > 0.9
    assert page.after("<b>bold</b>").startswith("A control ")
    assert (
        page.after("With untrained optics") == f"{controls['untrained_optics_test_accuracy']:.2%}"
    )
    assert int(page.after("Electronic weights")) == controls["electronic_weights"]


def test_the_page_gives_the_devices_sources_and_the_verdict(cascade):
    page, power = Page(cascade[0]), cascade[1]["report-power"]
    assert page.after("CROSSING") == "hwflow's solver"
    assert {*power["comparison"], *power["not_included"]} <= set(page.texts)
    assert page.after("masks and camera") == "1 ms"
    assert power["sample_rate_hz"] == pytest.approx(1000)
    parts = {row["part"]: row for row in power["parts"]}
    assert (parts["camera"]["power_mw"], parts["camera"]["basis"]) == (300, "assumed")


def test_the_chips_picture_holds_every_heater(cascade):
    run, metrics = cascade
    svg = ElementTree.parse(run / "report" / "figures" / "chip.svg").getroot()
    cells = {f"#{group.get('id')}": group for group in svg.iterfind(".//{*}g")}

    def heaters(cell):
        used = [use.get("{http://www.w3.org/1999/xlink}href") for use in cell.iterfind("{*}use")]
        return sum(1 if name == "#HEATER" else heaters(cells[name]) for name in used)

    # One more is the test structure's.
    assert heaters(cells["#CHIP"]) - 1 == metrics["export-gds"]["heaters"] > 0


def test_a_failed_check_is_shown_as_failed(cascade, tmp_path):
    run = shutil.copytree(cascade[0], tmp_path / "run")
    layout = klayout.db.Layout()
    layout.read(run / "export-gds" / "chip.gds")
    layout.cell("HEATER").clear()
    layout.write(run / "export-gds" / "chip.gds")
    hwflow("verify", run, code=3)
    hwflow("report", run)
    page = Page(run)
    assert page.after("Checks") == "failed"
    assert any(text.startswith("verify: The written files fail") for text in page.texts)
    assert (run / "export-gds" / "chip.png").read_bytes() in page.images()


def test_a_run_that_is_only_trained_is_reported_with_or_without_its_data(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.eye(2)[[0, 1] * 20], y=[0, 1] * 20)
    flow = write_flow(tmp_path, data={"source": "data.npz"}, train={"epochs": 1})
    hwflow("train", flow, "-o", tmp_path / "run")
    assert hwflow("report", tmp_path / "run")[0]["figures"] == ["accuracy", "confusion", "learning"]
    assert Page(tmp_path / "run").after("Checks") == "not run"
    (tmp_path / "data.npz").unlink()
    metrics, told = hwflow("report", tmp_path / "run")
    assert metrics["figures"] == ["accuracy", "learning"] and "need the test set" in told


@pytest.mark.parametrize(("shape", "figures"), [((2, 3), []), ((1, 4, 6), ["layout", "masks"])])
def test_an_imported_design_is_reported(tmp_path, shape, figures):
    np.save(tmp_path / "design.npy", np.ones(shape))
    hwflow("import", tmp_path / "design.npy", "-o", tmp_path / "run")
    assert hwflow("report", tmp_path / "run")[0]["figures"] == figures
    assert "Imported design" in Page(tmp_path / "run").texts
