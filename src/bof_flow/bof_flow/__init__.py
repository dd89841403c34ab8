"""Differentiable Navier-Stokes solver and blower optimisation."""
