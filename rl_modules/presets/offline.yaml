# What the methods that learn from a dataset share.
builds_on: {common: always}
method:
  reference: {n_epochs: 100, n_cycles: 20, n_batches: 20, batch_size: 512, init: xavier}
  fast:
    hidden_size: 128
    layer_norm: true
    relative_goal: true
    symmetry: true
    batch_size: 256
    n_epochs: 4
    n_cycles: 50
    n_batches: 50
    gamma: 0.95
    polyak: 0.98
    target_step: update
    policy_polyak: 0.998
    lr_actor: 1e-3
    disc_iter: 5
    disc_hidden_size: 64
    episodes_per_cycle: 4
scales:
  fast object(): {data_moved_weight: 20}  # most random episodes never touch it
task:
  # The published table trains these on random data alone.
  env=FetchReach|DClawTurn: {expert_percent: 0, random_percent: 1}
  fast env=HandReach: {gamma: 0.9, lr_actor: 2e-3, n_epochs: 9, policy_polyak: 0.999}
  # A large batch finds the little that one random action adds.
  fast env=DClawTurn:
    {batch_size: 1024, n_cycles: 35, n_epochs: 11, gamma: 0.97, lr_actor: 2e-3, lr_critic: 2e-3, policy_polyak: 0.999}
