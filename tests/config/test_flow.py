from pathlib import Path

import pytest

from hwflow.config import reference
from hwflow.config.files import bundled, read_yaml
from hwflow.config.flow import load_flow
from hwflow.config.pdk import load_pdk
from hwflow.config.process import load_process
from hwflow.config.starter import write_copy
from hwflow.errors import InputError


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_text(text, encoding)
        return tmp_path / "mine.yaml"

    return write


def test_every_error_is_told_at_once_with_a_suggestion(written):
    path = written(
        "model: {kind: mash}\ntrain: {epoch: 3, batch_size: 0}\nprune: {budget: {heater: 1}}"
    )
    with pytest.raises(InputError) as caught:
        load_flow(path)
    for told in [
        "model.kind: 'mash' is not allowed. Did you mean 'mesh'?",
        "train.epoch: unknown key. Did you mean 'epochs'?",
        "train.batch_size: Input should be greater than or equal to 1 (got 0)",
        "prune.budget.heater: unknown key. Did you mean 'heaters'?",
    ]:
        assert told in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_people_write_it(written, encoding):
    path = written("train:\r\n  l1: 1e-3  # λ\r\ndata:\r\n  source: images/own\r\n", encoding)
    flow = load_flow(path)
    assert (flow.name, flow.train.l1) == ("mine", 0.001)
    assert Path(flow.data.source) == path.parent / "images" / "own"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epochs: 1\n  epochs: 2", "'epochs' is set twice, on lines 2 and 3"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("a: &a [*a, *a]", "expands to more than"),
        ("- 1", "must hold settings"),
        ("name: ../elsewhere", "name"),
        ("train: {learning_rate: .nan}", "finite"),
        ("train: {epochs: yes}", "epochs"),
        ("model: {mesh: {hidden: 32}}", "hidden: must be a list in square brackets"),
        ("model: {optics: {wavelength_um: 532e-9}}", "wavelength_um"),
        pytest.param("# " + "long" * 300_000, "larger than", id="too large"),
        ("train:", "train: must be a section"),
        ("quantize: {}", "nothing to quantize"),
        ("prune: {budget: {accuracy: 0.9, heaters: 5}}", "accuracy stands alone"),
    ],
)
def test_bad_files_are_refused_by_cause(written, text, message):
    with pytest.raises(InputError, match=message):
        load_flow(written(text))


def test_overrides_reach_into_sections_and_resolve_paths_from_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = [
        "robustness.trials=7",
        "prune=null",
        "model.mesh.hidden=[4, 5]",
        "data.source=a=b.npz",
    ]
    flow = load_flow("quickstart", changes)
    assert (flow.robustness.trials, flow.prune, flow.model.mesh.hidden) == (7, None, (4, 5))
    assert Path(flow.data.source) == tmp_path / "a=b.npz"
    with pytest.raises(InputError, match="key=value"):
        load_flow("quickstart", ["seed"])
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        load_flow("quikstart")


def test_only_meshes_compile_by_default(written):
    assert load_flow(written("seed: 1")).compile is not None
    assert load_flow(written("compile: null")).compile is None
    assert load_flow(written("model: {kind: diffractive}")).compile is None


@pytest.mark.parametrize("name", [*bundled("flows"), *bundled("pdk_templates")])
def test_a_commented_copy_means_the_same(name, tmp_path):
    path = tmp_path / f"{name}.yaml"
    write_copy(name, path)
    load = (
        load_flow
        if name in bundled("flows")
        else load_pdk
        if "heater" in read_yaml(path)
        else load_process
    )
    assert load(path) == load(name)
    with pytest.raises(InputError, match="exists already"):
        write_copy(name, path)


def test_a_copy_names_the_keys_of_a_section_that_is_null(tmp_path):
    write_copy("quickstart", path := tmp_path / "mine.yaml")
    note = path.read_text("utf-8").partition("budget: null")[0].rpartition("max_accuracy_loss")[2]
    assert "heaters" in note and "power_mw" in note


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    assert page.read_text("utf-8") == reference.page()


def test_a_folder_that_a_datasets_name_hides_is_pointed_out(written, tmp_path, caplog):
    (tmp_path / "digits").mkdir()
    assert Path(load_flow(written("data: {source: ./digits}")).data.source) == tmp_path / "digits"
    assert not caplog.text
    assert load_flow(written("data: {source: digits}")).data.source == "digits"
    assert "write ./digits" in caplog.text
