"""The policy and its file, rollouts, exploration and evaluation."""
