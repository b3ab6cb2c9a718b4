description: CHAMP's accuracy on MNIST from 80 mesh shifters, grown so that a lab can bring them up.
package: generic-flip-chip
data:
  source: mnist
model:
  kind: mesh
  mesh:
    hidden: [24]
    fft_side: 8
    reference: false
train:
  epochs: 6
  batch_size: 256
prune:
  budget:
    shifters: 80
    depth: 9
  growth:
    rounds: 40
    samples: 3000
compile:
  epochs: 10
  learning_rate: 0.005
  phase_sigma_pi: 0.015
calibrate:
  epochs: 4
bench:
  chips: 5
