"""The frames here come from `propagate` and SciPy, and share nothing with the simulated bench."""

import csv
import re
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import io, ndimage

from hwflow.config.flow import make_flow
from hwflow.config.instruments import Display
from hwflow.data import load_dataset
from hwflow.errors import InputError
from hwflow.flow import Run, run_flow, run_step
from hwflow.flow.bench_use import predict_frames, write_patterns
from hwflow.flow.rehearsal import simulate_frames
from hwflow.lab.optical import refitting
from hwflow.lab.optical.frame_files import FrameFiles
from hwflow.lab.optical.patterns import Patterns
from hwflow.nn import propagate
from tests.stacks import stack

OPTICS = {"size": 16, "layers": 2, "pitch_um": 8, "spacing_um": 800, "response": "sqrt"}
FLOW = {
    "model": {"kind": "diffractive", "optics": OPTICS | {"oversample": 2}},
    "controls": None,
    "train": {
        "epochs": 3,
        "batch_size": 64,
        "learning_rate": 0.1,
        "electronics_learning_rate": 0.2,
    },
}
PLAN = ["bench.masks.frames=100"]


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    path = tmp_path_factory.mktemp("optical") / "run"
    run_flow(make_flow(dict(FLOW), (), ""), path, until="verify")
    run_step(path, "probe", PLAN)
    return path


@pytest.fixture(autouse=True)
def short_refit(monkeypatch):
    monkeypatch.setattr(refitting, "UPDATES", 100)


@pytest.fixture
def run(probed, tmp_path):
    return shutil.copytree(probed, tmp_path / "run")


def photograph(run, patterns, folder, right_px=1, turn=np.asarray):
    """Mask 2 is to the right and 15% too deep. The camera is mirrored, then turned by 110°."""
    greys = np.array([np.asarray(Image.open(path)) for path in patterns])
    field = torch.tensor(np.sqrt(greys / 255).repeat(2, 1).repeat(2, 2))
    first, second = Run(run).design().free_space.heights_rad.repeat(2, 1).repeat(2, 2)
    moved = np.pad(np.exp(1.15j * turn(second)), ((0, 0), (2 * right_px, 0)))[:, : len(second)]
    for mask in (np.exp(1j * first), moved):
        field = propagate(field, 0.532, 4, 800) * torch.tensor(mask)
    light = propagate(field, 0.532, 4, 800).abs().square().numpy()[:, :, ::-1]
    light = ndimage.zoom(light, (1, 1.5, 1.5), order=1, grid_mode=True, mode="nearest")
    light = ndimage.rotate(np.pad(light, ((0, 0), (12, 12), (12, 12))), 110, (1, 2), False, order=1)
    counts = np.random.default_rng(0).poisson(np.pad(light, ((0, 0), (0, 10), (30, 0))) * 900 + 40)
    folder.mkdir()
    for number, frame in enumerate(counts):
        Image.fromarray(frame.astype(np.uint16)).save(folder / f"Image{number}.tif")
    return folder


def frames_of_the_plan(run, **errors):
    rows = csv.DictReader((run / "probe" / "images.csv").read_text().splitlines())
    patterns = [run / "probe" / row["pattern"] for row in rows]
    return photograph(run, patterns, run.parent / "frames", **errors)


def test_frames_give_the_cameras_pose_the_mask_that_is_off_and_a_working_readout(run, tmp_path):
    found = run_step(run, "calibrate", readings=frames_of_the_plan(run))
    assert found["mirrored"] and found["rotation_deg"] == pytest.approx(110, abs=0.5)
    assert found["frame_pixel_um"] == pytest.approx(8 / 3, rel=0.02)
    assert (found["shift_right_px"], found["shift_up_px"]) == pytest.approx((15, 5), abs=0.7)
    first, second = found["masks"]
    assert (first["right_um"], second["right_um"], second["up_um"]) == pytest.approx(
        (0, 8, 0), abs=1.5
    )
    assert second["excess_depth_share"] == pytest.approx(0.15, abs=0.04)
    assert {sentence[:6] for sentence in found["out_of_line"]} == {"Mask 2"}

    test = load_dataset(Run(run).flow().data, seed=0).test
    np.save(tmp_path / "digits.npy", test.samples[:150])
    write_patterns(Run(run), [tmp_path / "digits.npy"], tmp_path / "shown")
    frames = photograph(run, sorted((tmp_path / "shown").glob("*.png")), tmp_path / "new")
    answers = [int(row["class"]) for row in predict_frames(Run(run), [frames])["predictions"]]
    assert np.mean(answers == test.labels[:150]) > 0.9

    Image.new("L", Image.open(frames / "Image3.tif").size).save(tmp_path / "8-bit.png")
    with pytest.raises(InputError, match="bit depth"):
        predict_frames(Run(run), [tmp_path / "8-bit.png"])
    Image.new("I;16", (9, 9)).save(frames / "Image3.tif")
    with pytest.raises(InputError, match=r"Image3\.tif has 9 rows"):
        predict_frames(Run(run), [frames])


def test_frames_that_are_missing_or_out_of_step_are_named(run):
    frames = frames_of_the_plan(run)
    (frames / "Image60.tif").rename(aside := run.parent / "aside.tif")
    with pytest.raises(InputError, match=r"99 frames, and the plan has 100.* skip 60\."):
        run_step(run, "calibrate", readings=frames)
    aside.rename(frames / "Image100.tif")
    with pytest.raises(InputError, match=r"do not look like .*: \S*Image6[12]\.tif"):
        run_step(run, "calibrate", readings=frames)
    (frames / "Image0.tif").rename(frames / "Image101.tif")
    with pytest.raises(InputError, match="source blocked"):
        run_step(run, "calibrate", readings=frames)


@pytest.mark.parametrize(
    ("errors", "finding"),
    [
        ({"turn": np.flipud, "right_px": 0}, "Mask 2 seems mirrored top to bottom"),
        ({"right_px": 5}, r"Mask 2 seems (39|40)\.. µm right"),
    ],
)
def test_a_mask_that_is_far_off_or_the_wrong_way_round_is_named(run, errors, finding):
    found = run_step(run, "calibrate", readings=frames_of_the_plan(run, **errors))
    assert re.match(finding, found["out_of_line"][0])


def test_saturation_is_warned_of_and_hot_pixels_do_no_harm(run, caplog):
    frames = np.array([each for _, each in sorted(FrameFiles(frames_of_the_plan(run)).read())])
    frames = frames.clip(max=np.quantile(frames, 0.99))
    frames[::3, 2, 2] = frames.max()
    np.save(run.parent / "frames.npy", frames)
    found = run_step(run, "calibrate", readings=run.parent / "frames.npy")
    assert found["saturated_share"] > 0.1 and "Shorten the exposure" in caplog.text
    assert found["rotation_deg"] == pytest.approx(110, abs=1)


def test_the_report_opens_with_the_layout_and_lists_no_faults_of_chips(run):
    run_step(run, "report")
    page = (run / "report" / "report.html").read_text("utf-8")
    assert re.search("<h2[^>]*>(.*?)<", page)[1] == "Optical layout"
    assert "Air gap before" in page and "Shorts" not in page and "Opens" not in page


def test_lenses_and_a_mask_are_rehearsed_from_files(tmp_path):
    lenses = {"pitch_um": 16, "response": "sqrt", "convolution": {"kernels": 8, "kernel_size": 3}}
    model, path = {"kind": "diffractive", "optics": lenses}, tmp_path / "lenses"
    values = {"process": "etched-silica", "model": model, "train": {"epochs": 3}}
    run_flow(make_flow(values, (), ""), path, until="export-masks")
    run_step(path, "probe", [*PLAN, "display.kind=dmd"])
    assert simulate_frames(path, path / "probe" / "patterns", tmp_path / "taken") == 100
    found = run_step(path, "calibrate", readings=tmp_path / "taken")
    assert found["frame_error"] < 0.4 and found["calibrated_accuracy"] >= 0.85
    assert found["masks"][0]["excess_depth_share"] == pytest.approx(0.1, abs=0.02)


def test_a_simulated_bench_comes_back_to_its_read_back(run):
    read_back = Run(run).metrics()["verify"]["readback_accuracy"]
    (bench,) = run_step(run, "bench", [*PLAN, "bench.masks.benches=1"])["benches"]
    assert bench["registered_accuracy"] < read_back - 0.1
    assert bench["accuracy"] > read_back - 0.03 and bench["missed_shift_um"] < 2


def test_verify_finds_the_light_that_costs_a_point(run):
    figures = Run(run).metrics()["verify"]
    photons = figures["photons_per_image"]
    assert figures["energy_per_image_j"] == pytest.approx(photons * 3.734e-19, rel=1e-3)
    for times, is_enough in ((3, True), (1 / 5, False)):
        lit = run_step(run, "verify", [f"model.optics.source.photons_per_image={photons * times}"])
        assert lit["noiseless_readback_accuracy"] == figures["noiseless_readback_accuracy"]
        assert (lit["noiseless_readback_accuracy"] - lit["readback_accuracy"] < 0.02) == is_enough


FRAMES = (np.arange(12)[:, None, None] * 20 + np.arange(20).reshape(4, 5)).astype(np.uint16)


def saved_as(kind, folder):
    images = [Image.fromarray(frame) for frame in FRAMES]
    match kind:
        case "stack":
            images[0].save(folder / "a.ome.tif", save_all=True, append_images=images[1:7])
            images[7].save(folder / "a_1.ome.tif", save_all=True, append_images=images[8:])
        case "arrays":
            for number, frame in enumerate(FRAMES):
                np.save(folder / f"cam1_{number}.npy", frame.astype(">f4"))
        case "png" | "tif":
            np.save(folder / "times.npy", np.arange(12))
            for number, frame in enumerate(FRAMES):
                Image.fromarray(frame.astype(">u2")).save(folder / f"µ 0.5 ms {number}.{kind}")
        case "mat":
            io.savemat(folder / "frames.mat", {"frames": np.moveaxis(FRAMES, 0, 2)})
            return folder / "frames.mat"
        case "npy":
            np.save(folder / "frames.npy", FRAMES[..., None].repeat(3, 3))
            return folder / "frames.npy"
        case "zip":
            with zipfile.ZipFile(folder / "frames.zip", "w") as archive:
                for number, frame in reversed(list(enumerate(FRAMES.astype(np.uint8)))):
                    with archive.open(
                        f"day 2/cam ({number}).BMP" if number else "day 2/z_Dark.bmp", "w"
                    ) as file:
                        Image.fromarray(frame).convert("RGB").save(file, "BMP")
                archive.writestr("day 2/Thumbs.db", "")
            return folder / "frames.zip"
    return folder


@pytest.mark.parametrize("kind", ["stack", "arrays", "png", "tif", "mat", "npy", "zip"])
def test_frames_are_read_in_order_however_they_were_saved(tmp_path, kind):
    frames = FrameFiles(saved_as(kind, tmp_path), count=12)
    read = dict(frames.read())
    assert len(frames.names) == 12 and sorted(dict(frames.read(3))) == [0, 1, 2]
    np.testing.assert_array_equal([read[number] for number in range(12)], FRAMES)


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("png", lambda path: Image.new("L", (5, 4)).save(path), "bits a pixel"),
        ("png", lambda path: path.write_bytes(path.read_bytes()[:45]), r"7\.png is damaged"),
        ("tif", lambda path: path.write_bytes(b""), r"7\.tif is damaged"),
        ("arrays", lambda path: path.write_bytes(path.read_bytes()[:-9]), r"7\.npy is damaged"),
        ("arrays", lambda path: np.save(path, FRAMES), "one real frame"),
        ("arrays", lambda path: np.save(path, np.full((4, 5), np.nan, "f4")), "NaN"),
    ],
)
def test_a_spoilt_frame_is_named(tmp_path, kind, spoil, message):
    spoil(next(saved_as(kind, tmp_path).glob("*7.*")))
    with pytest.raises(InputError, match=message):
        list(FrameFiles(tmp_path).read())


def pattern(folder, image, made, **display):
    Patterns(made, Display(**display)).write(image, folder / "pattern.png")
    field = Patterns(made, Display(**display)).field_of(folder / "pattern.png", image.shape)
    wanted = image if made.optics.encoding == "amplitude" else np.exp(1j * np.pi * image)
    np.testing.assert_allclose(field, wanted, atol=0.021)
    return np.asarray(Image.open(folder / "pattern.png"), float)


def test_each_kind_of_display_makes_the_designs_field(tmp_path):
    image, made = np.random.default_rng(0).random((8, 8)), stack(size=8)
    greys = pattern(tmp_path, image, made, gamma=2.2, rows=12, columns=10, mirror=True)
    np.testing.assert_allclose(
        (greys / 255) ** 1.1, np.pad(image, ((2,), (1,)))[:, ::-1], atol=3e-3
    )
    mirrors = pattern(tmp_path, image, made, kind="dmd", pitch_um=1.6, rows=42, columns=46)
    assert mirrors.sum() == mirrors[1:41, 3:43].sum()
    np.testing.assert_allclose(
        mirrors[1:41, 3:43].reshape(8, 5, 8, 5).mean((1, 3)), image, atol=0.021
    )
    as_phase = replace(made, optics=made.optics.model_copy(update={"encoding": "phase"}))
    greys = pattern(tmp_path, image, as_phase, two_pi_grey=218, delay_rises_with_grey=True)
    np.testing.assert_allclose(greys / 218, image / 2, atol=3e-3)
    with pytest.raises(InputError, match="whole number"):
        Patterns(made, Display(pitch_um=7.56))
