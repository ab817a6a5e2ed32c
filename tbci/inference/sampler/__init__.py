"""Tempered sequential Monte Carlo, for the sums that are too large to do exactly."""
