description: Grey CIFAR-10 through one etched plate that starts as a lenslet array, and a camera.
process: etched-silica
data:
  source: cifar10
model:
  kind: diffractive
  optics:
    size: 96
    layers: 1
    wavelength_um: 0.532
    pitch_um: 48
    spacing_um: [550, 34650]
    initial_lenslets: 8
    encoding: phase
    phase_range_rad: 6.283
    input_tiles: 3
    normalize_contrast: true
    response: sqrt
train:
  epochs: 8
  batch_size: 64
  learning_rate: 0.02
  electronics_learning_rate: 0.1
  augment:
    shift_px: 1
    flip: true
quantize:
  levels: 16
  epochs: 1
  oversample: 3
