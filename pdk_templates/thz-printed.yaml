name: thz-printed
description: VeroBlackPlus plates from a 3D printer, for 0.4 THz.
material:
  name: VeroBlackPlus
  cauchy: [1.7227]
  extinction: 0.03
  valid_um: [700, 800]
substrate_um: 500
min_feature_um: 400
max_aspect_ratio: 3
max_levels: 32
max_side_mm: 200
sources:
  material.cauchy: Lin 2018, second-hand, at 0.4 THz
  min_feature_um: The pixels of Lin 2018, second-hand
