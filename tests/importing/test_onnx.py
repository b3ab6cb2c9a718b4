import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy.special import expit, softmax
from torch import nn

from hwflow.errors import InputError
from hwflow.importing.onnx_layers import read_perceptron
from tests.importing.graphs import save_graph

RNG = np.random.default_rng(0)
WEIGHTS = {"w": RNG.normal(size=(4, 5)), "b": RNG.normal(size=5), "v": RNG.normal(size=(5, 3))}
ROWS = 2 * RNG.normal(size=(50, 4)).astype(np.float32)
FIRST, LAST = [("MatMul", "x w", "m"), ("Add", "m b", "s")], [("MatMul", "h v", "y")]


def run_file(path, samples):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": samples})[0]


class EveryActivation(nn.Module):
    def __init__(self):
        super().__init__()
        kinds = [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish(), nn.Softplus()]
        kinds += [nn.Hardsigmoid(), nn.Softsign(), nn.ReLU6(), nn.ELU(0.7), nn.SELU(), nn.Tanh()]
        kinds += [nn.CELU(0.5), nn.PReLU(), nn.LeakyReLU(0.2), nn.Sigmoid()]
        norms = [nn.BatchNorm1d(6), nn.BatchNorm1d(6)]
        for norm in norms:
            norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
        layers = [nn.Linear(12, 6), norms[0], nn.ReLU(), norms[1], nn.Dropout(0.3)]
        for kind in kinds:
            layers += [nn.Linear(6, 6), kind]
            layers[-2].weight.data += 1.5 * torch.eye(6)
        self.layers = nn.Sequential(*layers, nn.Linear(6, 3, bias=False))

    def forward(self, images):
        return self.layers(((images - 0.3) / 0.5).view(images.size(0), -1)).softmax(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("options", "dtype", "tolerance"),
    [
        ({"dynamo": False, "opset_version": 13, "dynamic_axes": {"x": [0]}}, torch.float32, 1e-5),
        ({"dynamo": False, "opset_version": 17}, torch.float64, 1e-6),
        ({"dynamo": False}, torch.float16, 2e-3),
        ({"dynamo": True, "verbose": False}, torch.float32, 1e-5),
    ],
)
def test_what_torch_exports_gives_torchs_probabilities(tmp_path, options, dtype, tolerance):
    torch.manual_seed(0)
    model, images = EveryActivation().eval().to(dtype), torch.rand(20, 1, 3, 4).to(dtype)
    torch.onnx.export(model, (images[:2],), tmp_path / "m.onnx", input_names=["x"], **options)
    scores = read_perceptron(tmp_path / "m.onnx").scores(images.double().numpy())
    wanted = model.double()(images.double()).detach().numpy()
    assert np.ptp(wanted, axis=0).max() > 0.01
    np.testing.assert_allclose(softmax(scores, 1), wanted, atol=tolerance)


@pytest.mark.parametrize(
    "middle",
    [
        [("Relu", "s", "h")],
        [("Relu", "s", "r"), ("Tanh", "r", "h")],
        [("Sub", "b s", "n"), ("Neg", "n", "k"), ("Celu", "k", "h", {"alpha": 2.0})],
        [("Clip", "s floor", "h")],
        [("Sigmoid", "s", "g"), ("Mul", "g s", "p"), ("Div", "p b", "h")],
        [("Gemm", "s u b", "g", {"alpha": 2.0, "beta": 0.5, "transB": 1}), ("Dropout", "g", "h")],
    ],
)
def test_a_graph_gives_what_onnx_runtime_gives(tmp_path, middle):
    more = {"floor": -0.5, "u": RNG.normal(size=(5, 5))}
    path = save_graph(tmp_path / "m.onnx", FIRST + middle + LAST, ["n", 4], **WEIGHTS, **more)
    np.testing.assert_allclose(read_perceptron(path).scores(ROWS), run_file(path, ROWS), atol=1e-4)


def test_an_image_that_is_transposed_before_it_is_flattened(tmp_path):
    start = [("Transpose", "x", "t", {"perm": [0, 2, 1]}), ("Reshape", "t flat", "f")]
    nodes, images = [*start, ("MatMul", "f w", "y")], RNG.normal(size=(5, 2, 3)).astype("f")
    path = save_graph(tmp_path / "m.onnx", nodes, ["n", 2, 3], flat=[-1, 6], w=np.eye(6))
    np.testing.assert_allclose(read_perceptron(path).scores(images), run_file(path, images))


def test_scikit_learns_scaler_and_its_two_named_classes(tmp_path):
    nodes = [
        ("Scaler", "x", "z", {"offset": [1.0, 2, 3, 4], "scale": [0.5, 1, 2, 1]}),
        ("MatMul", "z w", "m"),
        ("Sigmoid", "m", "p"),
        ("Sub", "one p", "q"),
        ("Concat", "q p", "both", {"axis": 1}),
        ("ArgMax", "both", "best", {"axis": 1}),
        ("ZipMap", "both", "shares", {"classlabels_strings": ["ill", "well"]}),
        ("ArrayFeatureExtractor", "names best", "label"),
    ]
    weight, names = WEIGHTS["w"][:, :1], np.array(["ill", "well"], object)
    constants = {"w": weight, "one": 1.0, "names": names, "outputs": ("label", "shares")}
    found = read_perceptron(save_graph(tmp_path / "m.onnx", nodes, [None, 4], **constants))
    assert found.classes == ("ill", "well")
    wanted = expit((ROWS - [1, 2, 3, 4]) * [0.5, 1, 2, 1] @ weight)
    np.testing.assert_allclose(found.scores(ROWS), wanted, atol=1e-6)


def test_weights_in_a_second_file_are_read_or_missed(tmp_path):
    path = save_graph(tmp_path / "m.onnx", [*FIRST, ("Tanh", "s", "h"), *LAST], [1, 4], **WEIGHTS)
    whole = read_perceptron(path).scores(ROWS)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w", size_threshold=0)
    np.testing.assert_array_equal(read_perceptron(path).scores(ROWS), whole)
    (tmp_path / "w").unlink()
    with pytest.raises(InputError, match="weights in a second file"):
        read_perceptron(path)


@pytest.mark.parametrize(
    ("middle", "message"),
    [
        (
            [("LayerNormalization", "s b", "h", {"name": "norm"})],
            r"LayerNormalization \(node 'norm",
        ),
        ([("Softmax", "s", "h")], "a Softmax that cannot be put on meshes"),
        ([("MatMul", "s u", "k"), ("Relu", "k", "r"), ("Add", "r s", "h")], "Add that joins two"),
        ([("Exp", "s", "h")], "does not know: Exp"),
        ([("Mul", "s s", "h")], "Mul that combines the sample with itself"),
        ([("Tanh", "s", "t"), ("Mul", "t s", "h")], "does not know: Tanh, Mul"),
        ([("PRelu", "s b", "h")], "a slope for each neuron"),
        ([("Div", "b s", "h")], "divides by the sample"),
        ([("Transpose", "s", "t"), ("Transpose", "t", "h")], "moves the axis of the samples"),
        ([("Cast", "s", "i", {"to": 7}), ("Cast", "i", "h", {"to": 1})], "makes whole numbers"),
        ([("Add", "s nan", "h")], "Layer 1 .* holds a NaN"),
        ([("MatMul", "s w", "h")], "is damaged, as it cannot be run"),
    ],
)
def test_what_cannot_be_mapped_is_named(tmp_path, middle, message):
    more = {"u": np.eye(5), "nan": np.nan}
    path = save_graph(tmp_path / "m.onnx", FIRST + middle + LAST, ["n", 4], **WEIGHTS, **more)
    with pytest.raises(InputError, match=message):
        read_perceptron(path)


def test_samples_that_are_mixed_with_each_other_are_caught_by_running_the_file(tmp_path):
    nodes = [*FIRST, ("Mul", "s by_row", "h"), *LAST]
    path = save_graph(tmp_path / "m.onnx", nodes, [2, 4], **WEIGHTS, by_row=[[1.0], [2.0]])
    with pytest.raises(InputError, match="does not compute what its operations"):
        read_perceptron(path)


def test_a_cut_or_foreign_file_is_explained(tmp_path):
    path = save_graph(tmp_path / "m.onnx", [*FIRST, ("Relu", "s", "h"), *LAST], [1, 4], **WEIGHTS)
    for content in (path.read_bytes()[:-40], b"", b"label,x\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"not an ONNX file|holds no ONNX model"):
            read_perceptron(path)
