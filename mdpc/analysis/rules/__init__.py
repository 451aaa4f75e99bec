"""A policy as a short expression: a decision tree over sums of the variables."""
