"""Turns reals and endless counts into finite grids that are right to rounding."""
