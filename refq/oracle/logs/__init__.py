"""The check of a log of steps."""
