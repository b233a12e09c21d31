"""Trains any game, for all seeds at once. It knows no world, stage or paper by name. Start reading at `step`."""
