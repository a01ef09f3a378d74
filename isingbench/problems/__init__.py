"""The Ising model, generated lattices, instance files and MFM scans."""
