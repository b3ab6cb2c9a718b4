"""Schemas of flows, chip PDKs and mask processes, and the reader of their YAML files."""
