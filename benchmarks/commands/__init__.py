"""How long each command takes, and how much memory it needs."""
