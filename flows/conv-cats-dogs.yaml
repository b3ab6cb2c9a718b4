description: Grey Cats vs. Dogs through two lenses and one etched mask that convolves it with 80 kernels.
process: etched-silica
data:
  source: cats-vs-dogs
  image_size: 64
model:
  kind: diffractive
  optics:
    wavelength_um: 0.532
    pitch_um: 8
    convolution:
      kernels: 80
      kernel_size: 9
      cells: 8
      stride: 2
      scatter: 0.0003
      focal_um: 225000
    binning: 2
    normalize_contrast: true
    response: sqrt
train:
  epochs: 18
  batch_size: 128
  learning_rate: 0.02
  electronics_learning_rate: 0.04
  augment:
    shift_px: 3
    flip: true
quantize:
  levels: 16
masks:
  readback_oversample: 2
controls:
  epochs: 5
