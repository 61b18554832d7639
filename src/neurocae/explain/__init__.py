"""Saliency maps, the checks on them, and the atlas regions that they fall in."""
