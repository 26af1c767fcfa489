"""Images and camera models in, pictures and results out."""
