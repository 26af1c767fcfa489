"""Stored scene and frame in, changes out."""
