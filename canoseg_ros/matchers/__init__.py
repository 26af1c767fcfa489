"""Optional pairwise matchers, run on a shortlist from the index."""
