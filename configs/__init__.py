"""One config per world. The installed package ships these files as `ctd_jax.configs`."""
