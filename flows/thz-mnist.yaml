description: MNIST through 3D-printed plates at 0.4 THz, read by a scanned or arrayed detector.
process: thz-printed
data:
  source: mnist
model:
  kind: diffractive
  optics:
    size: 40
    layers: 2
    wavelength_um: 750
    pitch_um: 2000
    spacing_um: [5000, 80000, 80000]
    input_size: 32
    binning: 2
    response: sqrt
train:
  epochs: 6
  batch_size: 64
  learning_rate: 0.03
  electronics_learning_rate: 0.03
quantize:
  levels: 16
  epochs: 2
  oversample: 2
masks:
  formats: [stl]
