"""One mesh layer: its core, then its fibres, pads and ground, which together are a block."""
