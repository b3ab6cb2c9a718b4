# CORNERSTONE's packaging template for one full block: 62 wire bonds and two arrays of 16 fibres.
# Lengths are in µm unless the key says otherwise. A value with no entry in `sources` is assumed.
name: cornerstone-62
description: CORNERSTONE's 11.47 × 4.9 mm template, with 62 pads and 16 fibres a side

die: {max_width_mm: 11.47, max_height_mm: 4.9, margin_um: 50, fixed_size: true, max_power_mw: 10000}

pads:
  width_um: 150
  height_um: 200
  pitch_um: 300
  max_rows: 1
  inside_die: false
  max_current_ma: 300
  bond_ohm: 0.1

fibres: {pitch_um: 250, max_rows: 1, row_pitch_um: 500, pad_clearance_um: 300}

positions:
  pads_per_row: 31
  first_pad_x_um: -4615
  pad_y_um: 2300
  fibres_per_side: 16
  first_fibre_y_um: -1850
  fibre_x_um: 5291.258

origin: centre
# In your copy, put your institution and your name in place of the last two words.
top_cell: Cell0_SOI220_Full_1550nm_Packaging_Institution_Name

sources:
  die.max_width_mm: CORNERSTONE's packaging template, in cspdk 1.4.2
  die.max_height_mm: CORNERSTONE's packaging template, in cspdk 1.4.2
  die.fixed_size: CORNERSTONE's packaging template, in cspdk 1.4.2
  pads.width_um: CORNERSTONE's packaging template, in cspdk 1.4.2
  pads.height_um: CORNERSTONE's packaging template, in cspdk 1.4.2
  pads.pitch_um: CORNERSTONE's packaging template, in cspdk 1.4.2
  pads.max_rows: CORNERSTONE's packaging template, in cspdk 1.4.2
  pads.inside_die: CORNERSTONE's packaging template, in cspdk 1.4.2
  fibres.pitch_um: CORNERSTONE's packaging template, in cspdk 1.4.2
  fibres.max_rows: CORNERSTONE's packaging template, in cspdk 1.4.2
  positions: CORNERSTONE's packaging template, in cspdk 1.4.2
  origin: CORNERSTONE's packaging template, in cspdk 1.4.2
