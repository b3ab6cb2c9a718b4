"""Start a run from a matrix, a perceptron or phase masks made elsewhere."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hwflow.data.images import IMAGE_SUFFIXES
from hwflow.data.imported import check_radians, read_imported
from hwflow.design.decomposition import realize
from hwflow.design.elements import Kind
from hwflow.design.free_space import imported_free_space
from hwflow.design.network import Design, MeshLayer
from hwflow.design.plate import Plate
from hwflow.errors import InputError
from hwflow.flow.declarations import ImportContext
from hwflow.flow.results import Imported, ImportedMasks, ImportedMatrix

log = logging.getLogger(__name__)
_CHECKED_COLUMNS = 32
_NEARLY_UNITARY = 1e-3
_OWN_NOTE = re.compile(rb"hwflow \w+=")


def run(context: ImportContext, file: Path | None = None) -> Imported:
    """Import `file` or, where the command names none, the flow's own."""
    if file is None:
        assert context.settings
        file = context.settings.file
    if not file.is_file():
        raise InputError(f"There is no file {file} to import.")
    if _is_onnx(file):
        from hwflow.flow.steps.import_network import import_perceptron  # Brings torch.

        return import_perceptron(context, file)
    name, values = read_imported(file)
    if _is_masks(file, values, context.model.kind == "diffractive"):
        return _import_masks(context, file, name, values)
    if context.settings:
        raise InputError(
            f"{file} holds a matrix, which is its own target and takes no data.source. For a "
            "classifier, import an ONNX model. For one phase mask, set model.kind=diffractive."
        )
    return _import_matrix(context, values)


def _import_masks(context: ImportContext, file: Path, name: str, values: np.ndarray) -> Imported:
    optics = context.model.optics
    plate = Plate.made_by(context.process, optics.wavelength_um)
    if file.suffix.lower() in IMAGE_SUFFIXES and _OWN_NOTE.search(file.read_bytes()):
        values = _own_bitmap_rad(file, plate)
    else:
        check_radians(name, values, file, plate.wave_height_um)
    stack = imported_free_space(values, optics, context.process)
    layers, rows, columns = stack.phase_rad.shape
    size = ImportedMasks(layers=layers, rows=rows, columns=columns)
    if context.settings:
        from hwflow.flow.steps.import_network import import_masks

        return import_masks(context, stack, size)
    context.save(Design(input_shape=(rows, columns), free_space=stack))
    return Imported(kind="masks", masks=size)


def _import_matrix(context: ImportContext, values: np.ndarray) -> Imported:
    layer = realize(values)
    circuit, (outputs, inputs) = layer.circuit, values.shape
    context.save(Design(input_shape=(inputs,), layers=(layer,)))
    sigma_rad = circuit.phase_rad[circuit.kind == Kind.ATTENUATOR]
    if inputs == outputs == len(sigma_rad) and np.cos(sigma_rad.max() / 2) > 1 - _NEARLY_UNITARY:
        log.warning("The matrix is nearly unitary. With all its digits it would take one mesh.")
    matrix = ImportedMatrix(
        inputs=inputs,
        outputs=outputs,
        gain=layer.gain,
        heaters=int(circuit.has_heater.sum()),
        matrix_error=_error(layer, values),
    )
    return Imported(kind="matrix" if len(sigma_rad) else "unitary", matrix=matrix)


def implied_settings(file: Path, overrides: Sequence[str]) -> list[str]:
    """The overrides that make a flow describe what is in `file`, and start from it."""
    given = [override.replace(" ", "") for override in overrides]
    has_data = any(override.startswith(("data.source=", "data=")) for override in given)
    if not has_data and any(override.startswith("imported") for override in given):
        raise InputError("The settings under imported fit a model to data. Give data.source too.")
    start = [f"imported.file={file.resolve()}"] if has_data else []
    if _is_onnx(file):
        return start
    values = read_imported(file)[1]
    if not _is_masks(file, values, "model.kind=diffractive" in given):
        if has_data:
            log.warning("A matrix is its own target, so data.source is not used.")
        return []
    layers, rows, columns = np.array(values, ndmin=3, copy=None).shape
    optics = [f"model.optics.layers={layers}", f"model.optics.size=[{rows}, {columns}]"]
    return ["model.kind=diffractive", *optics, *start]


def _is_onnx(file: Path) -> bool:
    return file.suffix.lower() == ".onnx"


def _is_masks(file: Path, values: np.ndarray, is_diffractive: bool) -> bool:
    """A 2-D array is a matrix unless the user says otherwise."""
    is_image = file.suffix.lower() in IMAGE_SUFFIXES
    return values.ndim == 3 or is_image or (values.ndim == 2 and is_diffractive)


def _own_bitmap_rad(file: Path, plate: Plate) -> np.ndarray:
    """In hwflow's own bitmaps, white is the top level, and a note gives each grey's height."""
    from hwflow.verify.mask_files import read_mask_file

    return plate.phase_rad(read_mask_file(file)[0].heights_um)


def _error(layer: MeshLayer, matrix: np.ndarray) -> float:
    """The largest error in the mesh's matrix, as a share of the gain, over a spread of columns."""
    columns = np.unique(np.linspace(0, matrix.shape[1] - 1, _CHECKED_COLUMNS).astype(int))
    probed = replace(layer.circuit, inputs=layer.circuit.inputs[columns])
    return float(np.abs(probed.matrix() - matrix[:, columns] / layer.gain).max())
