"""One file or one folder for each method, with its settings, losses, presets and pictures.

A file here, or a folder's `method.py`, adds methods by defining `METHODS`, a dict by name.
"""
