"""From a magnetic force microscope's scan to a spin-ice problem."""
