"""Arguments in, text out. Heavy imports happen inside each command."""
