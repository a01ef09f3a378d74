"""What lowers one state at a time, and the layouts of the couplings that it reads."""
