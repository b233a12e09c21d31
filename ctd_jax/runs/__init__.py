"""The run folder: its checkpoints, curves and transcripts, and how those of earlier releases are read."""
