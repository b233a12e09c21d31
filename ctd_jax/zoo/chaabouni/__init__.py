"""Chaabouni et al.: the lengths of messages (2019), and generalisation to held-out objects (2020)."""
