"""A run as its user meets it: the trainer, the run directory, the console, trackers and videos."""
