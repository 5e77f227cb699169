"""Loading, checking and generating the datasets of a task."""
