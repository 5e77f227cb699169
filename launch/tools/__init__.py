"""The work of the commands that do not train: benchmarks, reports, the doctor's checks and dataset tools."""
