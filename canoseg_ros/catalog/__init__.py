"""Photos and sizes in, a stored and searchable catalog out."""
