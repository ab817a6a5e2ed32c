"""Exact sums over finite variables."""
