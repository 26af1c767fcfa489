"""The `canoseg` command."""
