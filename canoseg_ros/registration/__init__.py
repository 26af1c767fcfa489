"""Which faces a frame shows, and where."""
