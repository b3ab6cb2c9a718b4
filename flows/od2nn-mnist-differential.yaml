description: The all-optical network on MNIST, with two detectors a class. A simulation with thin masks.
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
    input_size: 56
    readout: differential
train:
  epochs: 15
  batch_size: 64
  learning_rate: 0.03
  electronics_learning_rate: 0.01
quantize:
  levels: 16
masks:
  readback_oversample: 2
