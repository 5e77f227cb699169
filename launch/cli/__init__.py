"""What the commands share: starting up, parsing flags, and showing help."""
