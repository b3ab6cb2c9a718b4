name: ideal
description: Masks of no thickness, with no substrate and no limits. For simulations only.
thin: true
material:
  name: ideal glass
  cauchy: [1.4607]
sources:
  material: Fused silica at 532 nm (Malitson, by refractiveindex.info), held constant
