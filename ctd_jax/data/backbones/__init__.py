"""Pretrained networks that turn photographs into features."""
