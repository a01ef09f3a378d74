"""Equilibrium sampling of Ising ferromagnets, shared by the critical-temperature solvers."""
