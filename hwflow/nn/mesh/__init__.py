"""Circuits of MZIs as torch modules: lowered to 2×2 blocks, then swept by a fused kernel."""
