import numpy as np
import pytest

from hwflow.data.table import read_table
from hwflow.report.figures import pruning, robustness, style, training
from hwflow.report.figures.conditions import accuracy_by_condition

CURVE = """stage,chosen,test_accuracy,phase_shifters_active,pixels_active,static_power_mw
unpruned,False,0.9,{0},64,2000
iterative,True,0.8,{1},32,500
iterative,False,0.1,0,0,0
"""


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "curve.csv").write_text(text)
        return read_table(tmp_path / "curve.csv")

    return write


def lines(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def test_the_pruning_curve_shows_each_step_the_choice_and_the_baseline(table, tmp_path):
    curve = table(CURVE.format(100, 10))
    figure = pruning.pruning_curve(curve, table("phase_shifters_active,test_accuracy\n95,0.7"))
    accuracy, power = map(lines, figure.axes)
    assert accuracy["iterative"] == [[10, 0.8], [0, 0.1]]
    assert accuracy["chosen"] == [[10, 0.8]] and power["chosen"] == [[10, 0.5]]
    assert accuracy["weights pruned, then SVD"] == [[95, 0.7]]
    assert figure.axes[0].get_xlim()[1] < 0
    assert style.save(figure, tmp_path / "figure").is_file()


def test_masks_alone_are_pruned_by_pixels_and_draw_no_power(table):
    (axes,) = pruning.pruning_curve(table(CURVE.format(0, 0)), None).axes
    assert lines(axes)["chosen"] == [[32, 0.8]]


def test_each_kind_of_mask_error_starts_from_the_stack_without_any(table):
    text = "error,bound,mean_accuracy,p05_accuracy,p95_accuracy\nnone,0,.9,.9,.9\n"
    figure = robustness.mask_errors(table(text + "lateral_um,4,.5,.4,.6\ndepth,.1,.7,.6,.8"))
    assert [*map(lines, figure.axes)] == [
        {"lateral_um": [[0, 0.9], [4, 0.5]]},
        {"depth": [[0, 0.9], [0.1, 0.7]]},
    ]


def test_a_confusion_matrix_has_a_row_for_each_true_class():
    (axes,) = training.confusion_matrix(np.array([[3, 1], [0, 0]]), ["été", "猫"]).axes
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25], [0, 0]]
    assert [(*text.get_position(), text.get_text()) for text in axes.texts] == [
        (0, 0, "3"),
        (1, 0, "1"),
    ]
    assert [name.get_text() for name in axes.get_yticklabels()] == ["été", "#1"]


def test_a_span_that_reaches_the_end_of_its_sweep_is_only_a_lower_bound(tmp_path):
    curves = {"wavelength_shift_nm": [0.5, 0.9, 0.5], "temperature_shift_k": [0.5, 0.9, 0.9]}
    lines = [f"{name},{n - 1},{each[n]}" for name, each in curves.items() for n in range(3)]
    (tmp_path / "curves.csv").write_text("\n".join(["condition,shift,accuracy", *lines]))
    figure = accuracy_by_condition(read_table(tmp_path / "curves.csv"), 0.05, 1.025)
    titles = [axes.get_title() for axes in figure.axes]
    assert titles == ["Bandwidth: 0.05 nm", "Temperature range: at least 1.02 K"]
    assert figure.axes[1].lines[0].get_ydata().tolist() == curves["temperature_shift_k"]


@pytest.mark.filterwarnings("error")  # matplotlib warns of each letter that its font lacks.
def test_a_saved_figure_has_all_its_labels_whole_and_in_any_alphabet(tmp_path):
    with style.styled():
        figure, ((axes,),) = style.panels(1, 1, (3, 2))
        axes.plot([0.1, 3.7], [0.1, 3.7])
        axes.set(xlabel="Größe", ylabel="Потери")
        style.save(figure, tmp_path / "figure")
        for label in axes.xaxis.label, axes.yaxis.label, *axes.get_yticklabels():
            assert all(figure.bbox.contains(*at) for at in label.get_window_extent().corners())
