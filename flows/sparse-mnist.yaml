description: A chip for MNIST, grown within limits on its heaters, crossings, loss and power.
package: generic-flip-chip
data:
  source: mnist
model:
  kind: mesh
  mesh:
    hidden: [28]
    fft_side: 8
train:
  epochs: 6
  batch_size: 256
prune:
  budget:
    heaters: 600
    crossings: 800
    path_loss_db: 22
    depth: 9
    power_mw: 6800
  growth:
    trimmed_share: 1.0
compile:
  epochs: 10
  learning_rate: 0.005
  phase_sigma_pi: 0.015
robustness:
  sigmas_pi: [0.01, 0.025, 0.05, 0.1]
calibrate:
  epochs: 4
bench:
  chips: 5
