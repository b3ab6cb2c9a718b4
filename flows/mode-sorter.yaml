description: Six Hermite–Gauss modes at 1550 nm to six spots, through five etched silica plates.
process: etched-silica
data:
  source: hermite-gauss
  hermite_gauss: {count: 6, size: 64, waist_px: 8, spot_waist_px: 4, spot_pitch_px: 14}
model:
  kind: diffractive
  optics:
    size: 64
    layers: 5
    wavelength_um: 1.55
    pitch_um: 12
    spacing_um: 14000
    trained_gaps_um: [2000, 30000]
train:
  epochs: 20
  learning_rate: 0.2
quantize:
  levels: 16
