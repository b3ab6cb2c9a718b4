"""What a run has to show: its power and footprint, its figures, and the page that holds them."""
