"""Encoders from images to entities, and their pretraining losses."""
