"""Users' files: readers, splits and backbones. Nothing here loads JAX until features are needed."""
