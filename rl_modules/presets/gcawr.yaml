builds_on: {offline: always}
method:
  always: {value_goals: [0.1, 0.6, 0.3], policy_offsets: geometric, gamma: 0.99, lr_actor: 2e-3, lr_critic: 2e-3, close_columns: 16, n_epochs: 1, n_cycles: 100, n_batches: 100, polyak: 0.97}
