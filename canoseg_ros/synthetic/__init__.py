"""Generated packaging and scenes: the demo's sample, and all that the shipped weights are trained on."""
