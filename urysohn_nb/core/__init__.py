"""What every model is made of: grids, operators, records. Internal."""
