"""Trains the shipped weights on generated pictures: `python -m canoseg_ros.training`."""
