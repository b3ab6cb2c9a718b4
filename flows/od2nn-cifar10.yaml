description: The OD²NN paper's network and recipe on grey CIFAR-10. A simulation with thin masks.
process: ideal
data:
  source: cifar10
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
  learning_rate: 30
  l1: 3e-6
  beta: 1000
  electronics_learning_rate: 0.03
  distill:
    temperature: 4
    alpha: 0.5
    teacher_width: 96
    teacher_epochs: 30
    teacher_augment:
      shift_px: 4
      flip: true
quantize:
  levels: 16
masks:
  readback_oversample: 2
