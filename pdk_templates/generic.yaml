name: generic
waveguide: {wavelength_um: 1.55, n_eff: 2.4455}
heater: {length_um: 135, power_per_pi_mw: 25}
losses: {guide_db_per_cm: 2, coupler_db: 0.1, crossing_db: 0.043, grating_db: 4}
variation:
  coherence_length_mm: 4.17
  coupler_imbalance: 0.01
  thermal_crosstalk: 0.01
  dac_bits: 12
  laser_power_mw: 100
  receiver_noise_nw: 10
