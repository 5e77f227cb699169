"""Networks and the inputs they read."""
