"""From masks to figures: volumes, shares, zones, densities and severity."""
