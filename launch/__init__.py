"""The commands, each run as `python -m launch.NAME`."""

from her_modules import old_names

old_names.install()
