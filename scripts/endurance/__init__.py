"""The fault runner behind scripts/endure."""
