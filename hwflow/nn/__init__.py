"""Torch modules of optical hardware, and their kernels."""
