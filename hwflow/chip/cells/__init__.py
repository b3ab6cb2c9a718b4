"""What a PDK gives every chip to be drawn with: curves and devices → kit → tiles."""
