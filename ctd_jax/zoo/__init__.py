"""One folder for each paper, with its game, agents, curriculum and tables.

Nothing outside a folder names it, so it can be deleted. Its `__init__` imports no JAX, and says what it adds:

- `SYSTEMS`: for each world of its own, the module that holds its `SYSTEM`.
- `SECTIONS`: for such a world, the `Options` that form the config's section of the same name.
- `GAMES`: for each `game.kind`, the path of its class.
"""
