"""`python -m hwflow`, which is also how `torchrun -m hwflow` starts it."""

from hwflow.cli import main

main(prog_name="hwflow")
