description: MNIST through etched silica plates in green light, read by a camera.
process: etched-silica
data:
  source: mnist
model:
  kind: diffractive
  optics:
    size: 48
    layers: 2
    wavelength_um: 0.532
    pitch_um: 8
    spacing_um: [600, 3000, 3000]
    input_size: 40
    response: sqrt
train:
  epochs: 6
  batch_size: 64
  learning_rate: 0.03
  electronics_learning_rate: 0.05
quantize:
  levels: 8
  epochs: 2
  oversample: 2
