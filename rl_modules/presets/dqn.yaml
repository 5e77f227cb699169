builds_on: {off_policy: always}
method:
  always: {exploration_noise: 0, steer: 0, symmetry: false, close_columns: 0}
  # Under a hindsight goal, a longer target would charge an action for the wrong ones that followed it.
  fast !data: {n_step: 1, random_eps: 0.3}
  # The bit-flipping experiment of Andrychowicz et al. 2017.
  reference: {hidden_layers: 1, batch_size: 128, episodes_per_cycle: 16, random_eps: 0.2}
scales:
  fast !data without_goal(): {random_eps: 0.1, update_per_step: 0.5}
