description: The OD²NN paper's hybrid network on MNIST. A simulation with thin masks.
process: ideal
data:
  source: mnist
model:
  kind: diffractive
  optics:
    size: 100
    layers: 5
    wavelength_um: 0.532
    pitch_um: 0.266
    spacing_um: 21.28
    response: sqrt
train:
  epochs: 3
  batch_size: 64
  learning_rate: 0.03
  electronics_learning_rate: 0.03
quantize:
  levels: 8
masks:
  readback_oversample: 2
