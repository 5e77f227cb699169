"""One file per method: its reference, its settings and its losses."""
