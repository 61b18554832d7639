"""Saliency maps and the atlas regions that they fall in."""
