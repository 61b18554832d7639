"""Saliency maps, their sanity checks and atlas regions, and other views into a network."""
