"""What `canoseg train` learns from unlabelled frames."""
