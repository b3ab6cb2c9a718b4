name: greyscale-resist
description: PMMA on fused silica, shaped in one exposure by a greyscale writer.
material:
  name: PMMA
  sellmeier: [[1.1819, 0.011313]]
  valid_um: [0.4368, 1.052]
substrate:
  name: fused silica
  sellmeier: [[0.6961663, 0.004679148], [0.4079426, 0.013512063], [0.8974794, 97.934003]]
  valid_um: [0.21, 6.7]
substrate_um: 500
min_feature_um: 2.0
max_aspect_ratio: 1
max_levels: 256
max_side_mm: 100
sources:
  material: Sultanova, by refractiveindex.info
  substrate: Malitson, by refractiveindex.info
