import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from hwflow.config.optics import Optics, PlateErrors
from hwflow.design.free_space import FreeSpace
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.nn.mounting import draw_fault
from hwflow.nn.relief import ReliefNet
from hwflow.nn.transducers import grey_values, illuminate
from tests.stacks import lens, quantised, stack

IMAGES = torch.rand(5, 8, 8, generator=torch.Generator().manual_seed(0))


def overlap(a, b):
    return float(abs((a.conj() * b).sum()) / (a.norm() * b.norm()))


@pytest.mark.parametrize(
    "settings",
    [
        {"binning": 2, "response": "sqrt", "oversample": 2},
        {"binning": 4, "classes": None},
        {"readout": "detectors", "response": "sqrt"},
        {"readout": "differential", "oversample": 2},
    ],
)
@torch.no_grad()
def test_outputs_follow_the_formula_in_the_electronics(settings):
    made = quantised(stack(**settings))
    made = replace(made, weight=made.weight + 0.3, bias=made.bias - 0.2)
    written = json.loads(json.dumps(made.electronics()))
    model = FreeSpaceNet(FreeSpace.from_files(written, made.heights_um))
    fine = made.optics.oversample
    light = model.detector_field(IMAGES).abs().square().numpy()
    weight, bias = np.array(written["weight"]), np.array(written["bias"])
    if written["detectors"]:
        boxes = np.array(written["detectors"]) * fine
        p = np.stack([light[:, y : y + s, x : x + s].sum((1, 2)) for y, x, s in boxes], 1)
        if made.readout == "detectors":
            expected = weight * p / p.mean(1, keepdims=True)
        else:
            expected = weight * (p[:, ::2] - p[:, 1::2]) / (p[:, ::2] + p[:, 1::2])
    else:
        side = made.optics.binning * fine
        r = light.reshape(5, -1, side, light.shape[2] // side, side).mean((2, 4)).reshape(5, -1)
        r = np.sqrt(r) if made.optics.response == "sqrt" else r
        r /= r.mean(1, keepdims=True)
        expected = (r - 1) @ weight.T + bias if made.readout == "hybrid" else weight * r + bias
    assert expected.shape == (5, made.outputs)
    np.testing.assert_allclose(FreeSpaceNet(made)(IMAGES), expected, atol=2e-4)


def test_images_are_tiled_centred_and_encoded():
    image = torch.tensor([[[0.0, 1.0], [0.5, 0.25]]])
    optics = Optics(size=8, input_size=2, input_tiles=2, encoding="phase")
    tile = np.pad(np.exp(1j * np.pi * image[0].numpy()), 1)
    np.testing.assert_allclose(illuminate(image, optics)[0], np.tile(tile, (2, 2)), atol=1e-6)
    wide = illuminate(torch.ones(1, 2, 4), Optics(size=8))[0].real
    assert wide.sum(1).tolist() == [0, 0, 8, 8, 8, 8, 0, 0]


def test_contrast_normalisation_forgets_exposure():
    optics = Optics(normalize_contrast=True)
    dim = grey_values(0.2 * IMAGES + 0.1, optics)
    torch.testing.assert_close(dim, grey_values(IMAGES, optics), atol=1e-4, rtol=0)


@pytest.mark.parametrize("readout", ["hybrid", "detectors", "differential"])
def test_a_black_image_has_finite_scores_and_gradients(readout):
    model = FreeSpaceNet(stack(readout=readout, response="sqrt", efficiency_weight=1))
    (model(torch.zeros(2, 8, 8)).sum() + model.penalty).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_efficiency_penalty_steers_light_onto_the_detectors():
    model = FreeSpaceNet(stack(readout="detectors", efficiency_weight=1))
    before, optimizer = model.efficiency(IMAGES).mean(), torch.optim.Adam(model.parameters(), 0.2)
    for _ in range(30):
        optimizer.zero_grad()
        model(IMAGES)
        model.penalty.backward()
        optimizer.step()
    assert 10 * before < model.efficiency(IMAGES).mean() < 1


@torch.no_grad()
def test_faults_equal_the_stacks_they_describe():
    made = quantised(lens(0, 0))
    model, beam = FreeSpaceNet(made), torch.zeros(1, 40, 48, dtype=torch.cfloat)
    beam[:, 10:30, 14:34] = torch.outer(torch.hann_window(20), torch.hann_window(20))
    spaced = made.optics.model_copy(update={"spacing_um": (900.0, 11700.0)})
    cases = {
        (16, 8, 0, 0): replace(made, phase_rad=np.roll(made.phase_rad, (-1, 2), (1, 2))),
        (0, 0, 300, 0): replace(made, optics=spaced),
        (0, 0, 0, 0.3): replace(made, phase_rad=made.phase_rad * 1.3),
    }
    nominal = model.transmit(beam)
    for fault, same in cases.items():
        faulty = model.transmit(beam, torch.tensor([fault]).float())
        expected = FreeSpaceNet(same).transmit(beam)
        assert 1 - overlap(faulty, expected) < (1 - overlap(nominal, expected)) / 20


def test_errors_are_drawn_in_training_only():
    model = FreeSpaceNet(stack(errors={"lateral_um": 4}))
    assert not torch.equal(model(IMAGES), model(IMAGES))
    assert torch.equal(model.eval()(IMAGES), FreeSpaceNet(stack())(IMAGES))


def test_pruned_pixels_stay_flat_through_a_design():
    model = FreeSpaceNet(stack())
    model.layers[1].mask[:3] = False
    again = FreeSpaceNet(model.design())
    assert not again.layers[1].mask[:3].any() and not again.design().phase_rad[1, :3].any()
    torch.testing.assert_close(again(IMAGES), model(IMAGES))


@torch.no_grad()
def test_a_relief_is_thin_at_a_coarse_pitch_and_not_at_a_fine_one():
    def agreement(pitch_um):
        made = quantised(stack(size=12, layers=1, pitch_um=pitch_um, oversample=3))
        plate = replace(made.plate, substrate_um=0.0)
        near = made.optics.model_copy(update={"spacing_um": 5 * pitch_um**2 + 2})
        made, field = replace(made, plate=plate, optics=near), illuminate(IMAGES[:1], near)
        return overlap(ReliefNet(made, 3).transmit(field), FreeSpaceNet(made).transmit(field))

    assert agreement(16.0) > 0.999
    assert agreement(0.266) < 0.9


@torch.no_grad()
def test_a_flat_relief_is_a_slab_of_glass():
    made = stack(layers=1, pitch_um=0.5, spacing_um=(502.0, 3.0))
    made = replace(made, phase_rad=np.full_like(made.phase_rad, np.pi))
    field = illuminate(IMAGES[:1], made.optics)
    assert overlap(ReliefNet(made, 1).transmit(field), FreeSpaceNet(made).transmit(field)) > 0.995


def test_many_images_go_through_one_matrix_with_the_same_result():
    made = quantised(stack(normalize_contrast=True))
    few, many = ReliefNet(made, 2, images=5), ReliefNet(made, 2, images=1000)
    torch.testing.assert_close(many(IMAGES), few(IMAGES), atol=1e-5, rtol=0)
    assert many.exposure.pixel_fields is not None and few.exposure.pixel_fields is None


@torch.no_grad()
def test_lenslets_focus_a_flat_image_into_one_spot_each():
    geometry = {"size": 32, "layers": 1, "pitch_um": 32, "spacing_um": (600, 15400)}
    made = stack(initial_phase_rad=0, initial_lenslets=8, **geometry)
    light = FreeSpaceNet(made).detector_field(torch.ones(1, 8, 8))[0].abs() ** 2
    assert light[4::8, 4::8].sum() > 0.7 * light.sum()


@torch.no_grad()
def test_a_stack_as_made_trains_thin_and_is_scored_through_its_relief():
    thin = stack("thz-printed", wavelength_um=750, pitch_um=400, spacing_um=4000)
    model = FreeSpaceNet(thin.as_made())
    torch.testing.assert_close(model.train()(IMAGES), FreeSpaceNet(thin)(IMAGES))
    scores = model.eval()(IMAGES)
    torch.testing.assert_close(scores, ReliefNet(thin, 4)(IMAGES), atol=1e-4, rtol=0)
    assert (scores - FreeSpaceNet(thin)(IMAGES)).abs().max() > 0.01


@torch.no_grad()
def test_kept_pixel_fields_are_dropped_when_the_plates_change():
    made, many = stack().as_made(), IMAGES.repeat(30, 1, 1)
    model, fresh = FreeSpaceNet(made).eval(), FreeSpaceNet(made).eval()
    model(many)
    for change in (
        lambda net: net.layers[0].value.mul_(0.5),
        lambda net: setattr(net, "fault", torch.tensor([[4.0, 0, 0, 0]] * 2)),
    ):
        change(model), change(fresh)
        torch.testing.assert_close(model(many)[:5], fresh(IMAGES), atol=1e-4, rtol=0)


def test_gradients_through_slices_are_the_same_in_bounded_memory(monkeypatch):
    def gradient():
        model = FreeSpaceNet(replace(stack(), trains_in_slices=True))
        model(IMAGES).square().sum().backward()
        return model.layers[0].value.grad

    at_once = gradient()
    monkeypatch.setattr("hwflow.nn.exposure.MAX_STORED_SAMPLES", 2000)
    assert at_once.any() and torch.allclose(gradient(), at_once, atol=1e-6)


def test_plates_share_an_error_of_depth_unless_it_is_set_to_zero():
    def correlation(**errors):
        generator = torch.Generator().manual_seed(0)
        draws = [draw_fault(2, PlateErrors(**errors), generator)[:, 3] for _ in range(1000)]
        return float(torch.stack(draws, 1).corrcoef()[0, 1])

    assert correlation(depth=0.1) == pytest.approx(0.5, abs=0.1)
    assert correlation(depth=0.1, shared_depth=0) == pytest.approx(0, abs=0.1)
    assert correlation(shared_depth=0.1) == pytest.approx(1)


def test_a_batch_larger_than_its_images_has_the_gradient_of_its_parts():
    whole, in_parts = FreeSpaceNet(stack()), FreeSpaceNet(stack())
    whole(IMAGES.repeat(20, 1, 1)).square().mean().backward()
    in_parts(IMAGES).square().mean().backward()
    summed, direct = (model.layers[0].value.grad for model in (whole, in_parts))
    assert (summed - direct).norm() < 1e-3 * direct.norm()
