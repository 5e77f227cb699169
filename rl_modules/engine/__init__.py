"""The one training loop and its parts. Nothing here imports a method."""
