# Wire bonds to a board, in up to two tiers. It is no packaging house's own.
# Lengths are in µm unless the key says otherwise. A value with no entry in `sources` is assumed.
name: generic-wire-bond
description: Wire bonds at the north and south edges, and one row of fibres at the other two

die: {max_width_mm: 26, max_height_mm: 33, margin_um: 100, max_power_mw: 10000}

pads:
  width_um: 80
  height_um: 80
  pitch_um: 100
  max_rows: 2
  inside_die: false
  max_current_ma: 300
  bond_ohm: 0.1

fibres: {pitch_um: 127, max_rows: 1, row_pitch_um: 127, pad_clearance_um: 500}

sources:
  die.max_width_mm: the field of a stepper
  die.max_height_mm: the field of a stepper
  pads.width_um: gdsfactory's generic PDK
  pads.height_um: gdsfactory's generic PDK
  pads.pitch_um: gdsfactory's generic PDK
  fibres.pitch_um: gdsfactory's generic PDK
