"""Checks a theory's names and types, and grounds it into a model."""
