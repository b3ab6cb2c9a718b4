description: CHAMP's network, pruned to half the paper's shifters and compiled onto one die.
package: generic-flip-chip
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
  learning_rate: 0.005
  l1: 1e-4
  electronics_learning_rate: 0.01
prune:
  remove_ps: true
  budget:
    shifters: 427
    power_mw: 9800
    inputs: 130
  rounds: 30
  regrowth: 0.2
  epochs: 2
  final_epochs: 15
  learning_rate: 0.005
  last_learning_rate: 0.04
  l1: 3e-5
  phase_sigma_pi: 0.03
compile:
  epochs: 10
  learning_rate: 0.015
  phase_sigma_pi: 0.03
robustness:
  sigmas_pi: [0.01, 0.025, 0.05, 0.1]
bench:
  chips: 5
