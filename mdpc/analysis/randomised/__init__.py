"""Optima whose policy draws its action: under constraints, and at a temperature."""
