"""The measurements that `launch.bench` reports."""
