"""The three methods of Kawanishi et al., "Unknown Object Segmentation by View Independent Scene Change Detection"."""
