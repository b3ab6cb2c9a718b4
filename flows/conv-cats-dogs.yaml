description: Grey Cats vs. Dogs through two lenses and one etched mask that convolves it with 48 kernels.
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
      kernels: 48
      kernel_size: 9
      cells: 8
      stride: 2
      scatter: 0.0006
      focal_um: 200000
    binning: 4
    normalize_contrast: true
    response: sqrt
train:
  epochs: 24
  batch_size: 128
  learning_rate: 0.03
  electronics_learning_rate: 0.1
  augment:
    shift_px: 3
    flip: true
quantize:
  levels: 16
masks:
  readback_oversample: 2
controls:
  epochs: 5
