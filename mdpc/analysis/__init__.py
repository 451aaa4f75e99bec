"""Joins a model, which has the names, to the solvers, which see only matrices.

`solving`, `evaluation`, `explanation`, `checking`, `occupancy`, `frontier` and `rules` hold the
public functions. The first four hand a real model to `real`. For a finite one, `run_solver` in
`solution` chooses between the `factored` operator and stored matrices.

`policy_io` turns any `policy=` argument into one of the kinds in `policies`.
"""
