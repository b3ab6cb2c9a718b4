name: etched-silica
description: Fused silica, etched through n binary photomasks to 2ⁿ levels.
material:
  name: fused silica
  sellmeier: [[0.6961663, 0.004679148], [0.4079426, 0.013512063], [0.8974794, 97.934003]]
  valid_um: [0.21, 6.7]
substrate_um: 500
min_feature_um: 1.0
max_aspect_ratio: 2
max_levels: 16
max_side_mm: 100
sources:
  material: Malitson, by refractiveindex.info
