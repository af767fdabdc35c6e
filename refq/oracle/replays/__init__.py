"""Explaining recorded steps by replaying them. The checks of loops and logs share this."""
