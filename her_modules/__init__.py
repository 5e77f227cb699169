"""Episodes, the replay buffer, hindsight relabelling and batch sampling."""

from her_modules import old_names

old_names.install()
