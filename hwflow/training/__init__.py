"""Training and pruning, written once against groups of phases with masks."""

from hwflow.training.beta_lasso import BetaLasso

__all__ = ["BetaLasso"]
