description: Full meshes for MNIST, cut down to a budget of heaters. It compares topologies.
data:
  source: mnist
model:
  kind: mesh
  mesh:
    hidden: [32]
    fft_side: 8
    reference: false
    initial_phase_rad: 0.3
train:
  epochs: 5
  batch_size: 256
  learning_rate: 0.02
  l1: 1e-4
  electronics_learning_rate: 0.02
prune:
  remove_ps: true
  budget:
    heaters: 400
  rounds: 12
  epochs: 1
  final_epochs: 4
  regrowth: 0.2
  learning_rate: 0.02
  last_learning_rate: 0.04
  l1: 3e-5
compile:
  epochs: 4
  learning_rate: 0.015
