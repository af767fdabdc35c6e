"""The check of a whole training loop, by scripted environments."""
