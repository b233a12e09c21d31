"""One folder for each paper, with its game, agents, curriculum and tables."""
