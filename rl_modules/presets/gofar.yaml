builds_on: {offline: always}
method:
  always: {reward_type: disc, relabel_percent: 0}
  fast: {gamma: 0.98, polyak: 0.95, n_epochs: 6, value_baseline: true}
task:
  # With no expert to copy, the value has to look past the average action, and that average is too small.
  fast env=FetchReach: {chi_leak: 0.15, gamma: 0.95, disc_iter: 10, n_epochs: 3, policy_gain: 5}
  # With the baseline, this task learns more slowly.
  fast env=FetchPick: {value_baseline: false, gamma: 0.95, polyak: 0.98, n_epochs: 4}
  # The discriminator has to resolve 1 cm in 15 dimensions.
  fast env=HandReach: {disc_iter: 10, disc_lr: 2e-3, disc_lambda: 1e-3}
  # Random data that hardly ever nears a goal: the penalty keeps the reward sloping far from it, and hindsight goals
  # show it the last part of the way.
  fast env=DClawTurn:
    {disc_lambda: 1, relabel_percent: 0.4, chi_leak: 0.5, policy_gain: 16, polyak: 0.8, hidden_size: 64, n_epochs: 20}
