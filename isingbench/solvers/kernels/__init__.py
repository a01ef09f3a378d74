"""Compiled code that several solvers share."""
