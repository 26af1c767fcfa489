"""Poses, boxes and suction points."""
