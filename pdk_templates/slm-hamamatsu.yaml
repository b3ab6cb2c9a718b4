name: slm-hamamatsu
description: Hamamatsu LCOS modulators of 1272 × 1024 pixels, with frames that they show as they are.
thin: true
# A modulator is given delays, not heights. This index only sets the scale of the heights reported.
material:
  name: liquid crystal
  cauchy: [1.2]
modulator:
  pitch_um: 12.5
  columns: 1272
  rows: 1024
  fill_factor: 0.96
  efficiency: 0.79
  # Each device comes with its own value for each wavelength, and with its own flatness map.
  two_pi_grey: 218
  delay_rises_with_grey: true
  flatness_map: null
max_levels: 256
sources:
  modulator.pitch_um: The driver in LidkeLab/matlab-instrument-control
  modulator.columns: The same driver
  modulator.rows: The same driver
  modulator.two_pi_grey: The same driver, for one device at 690 nm
