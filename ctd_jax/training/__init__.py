"""The engine trains any curriculum, for all seeds at once. It knows no world and no stage by name."""
