description: CHAMP's network, pruned to half the paper's shifters and compiled onto one die.
data:
  source: mnist
model:
  kind: mesh
  mesh:
    hidden: [256, 100]
    fft_side: 8
    initial_phase_rad: 0.05
train:
  epochs: 3
  batch_size: 256
  learning_rate: 0.01
  l1: 1e-4
  electronics_learning_rate: 0.01
prune:
  remove_ps: true
  budget:
    shifters: 427
    power_mw: 4900
  rounds: 20
  epochs: 2
  final_epochs: 10
  learning_rate: 0.02
  l1: 1e-4
compile:
  epochs: 10
  learning_rate: 0.02
  phase_sigma_pi: 0.03
