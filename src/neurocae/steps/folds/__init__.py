"""For the steps that train a fold's network, or look inside it."""
