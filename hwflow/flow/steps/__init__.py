"""One module a step. Each has `run(context)`, which returns the metrics of the step."""
