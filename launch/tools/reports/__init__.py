"""What `launch.report` makes of many runs."""
