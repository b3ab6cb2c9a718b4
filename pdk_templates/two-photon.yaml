name: two-photon
description: IP-Dip resin, printed on fused silica by two-photon polymerisation.
material:
  name: IP-Dip
  sellmeier: [[1.2899, 0.011283], [0.060569, 0.077762], [1.1844e5, 2.5802e7]]
  valid_um: [0.45, 1.6]
substrate:
  name: fused silica
  sellmeier: [[0.6961663, 0.004679148], [0.4079426, 0.013512063], [0.8974794, 97.934003]]
  valid_um: [0.21, 6.7]
substrate_um: 700
min_feature_um: 0.4
max_aspect_ratio: 5
max_levels: 16
max_side_mm: 10
sources:
  material.sellmeier: Schmid 2019, second-hand
  substrate: Malitson, by refractiveindex.info
  min_feature_um: The reliable lateral limit of Nanoscribe printers
