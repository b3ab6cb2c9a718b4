description: The OD²NN paper's network and recipe on grey Cats vs. Dogs. A simulation with thin masks.
process: ideal
data:
  source: cats-vs-dogs
model:
  kind: diffractive
  optics:
    size: 100
    layers: 5
    wavelength_um: 0.532
    pitch_um: 0.266
    spacing_um: 21.28
train:
  epochs: 100
  batch_size: 64
  optimizer: beta-lasso
  learning_rate: 1000
  l1: 1e-8
  beta: 1
  electronics_learning_rate: 0.003
  distill:
    temperature: 1
    alpha: 0
    teacher_width: 64
    teacher_epochs: 40
    teacher_augment:
      shift_px: 10
      flip: true
quantize:
  levels: 16
  oversample: 2
masks:
  readback_oversample: 2
