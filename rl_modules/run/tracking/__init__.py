"""Copies of a run's metrics in other tools. The record is always metrics.jsonl."""
