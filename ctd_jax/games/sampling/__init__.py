"""Which objects a world's rounds show, in training and in scoring. This runs on the host."""
