"""Episodes, the replay store, hindsight relabelling and batch sampling."""
