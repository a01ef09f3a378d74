"""Tuning the parameters of any solver with Optuna."""
