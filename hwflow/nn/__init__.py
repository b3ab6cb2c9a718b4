"""Torch modules of optical hardware, and their kernels."""

from hwflow.nn.diffraction import DiffractiveStack, propagate
from hwflow.nn.lenses import aperture, lens
from hwflow.nn.mesh.interferometer import ClementsMesh, Interferometer
from hwflow.nn.network import Network

__all__ = [
    "ClementsMesh",
    "DiffractiveStack",
    "Interferometer",
    "Network",
    "aperture",
    "lens",
    "propagate",
]
