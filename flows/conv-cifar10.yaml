description: Grey CIFAR-10 through two lenses and one etched mask that convolves it with 168 kernels.
process: etched-silica
data:
  source: cifar10
model:
  kind: diffractive
  optics:
    wavelength_um: 0.532
    pitch_um: 8
    convolution:
      kernels: 168
      kernel_size: 9
      cells: 7
      scatter: 0.0002
      focal_um: 200000
    binning: 2
    normalize_contrast: true
    response: sqrt
train:
  epochs: 18
  batch_size: 128
  learning_rate: 0.02
  electronics_learning_rate: 0.04
  augment:
    shift_px: 1
    flip: true
quantize:
  levels: 16
masks:
  readback_oversample: 2
controls:
  epochs: 5
