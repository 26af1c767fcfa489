"""Yoneda, Irie and Nishiyama's weakly supervised plane segmentation. Equation numbers are the paper's."""
