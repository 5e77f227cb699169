"""The tasks that come with this package."""
