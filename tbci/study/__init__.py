"""Conditions, and the answers to their queries."""
