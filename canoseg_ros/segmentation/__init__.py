"""Which pixels of a registered face are visible."""
