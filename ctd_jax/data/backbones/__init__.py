"""What turns pictures, sounds and texts into features: pretrained networks, and spectrograms."""
