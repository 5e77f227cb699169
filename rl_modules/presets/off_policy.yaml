# What DDPG, TD3, SAC and TQC share. The settings' defaults are DDPG's online `reference` preset.
builds_on: {common: always, offline: data}
never_measured: ["!data env=FetchReach"]  # it takes seconds, of which measuring would be a large part
method:
  data: {relabel_percent: 0.5}
  fast !data !demos: {action_repeat: hold()}
  fast demos: {action_repeat: hold(0.5)}  # a demonstrator corrects its course more often than exploration needs to
  fast !data:
    hidden_size: 128
    layer_norm: true
    relative_goal: true
    close_columns: 6
    clip_range: 15  # an object held high is many deviations above the table. Clipped, it seems stuck
    batch_size: 192
    lr_actor: 2e-3
    lr_critic: 2e-3
    halve_lr_every: 10000
    gamma: 0.95
    n_step: 2
    action_l2: 0.2
    resting_l2: 2
    imitation: 2
    polyak: 0.95
    policy_polyak: 0.98
    target_step: update
    episodes_per_cycle: 6  # playing them takes about as long as the updates that run beside them
    n_batches: 100
    overlap: true
    n_cycles: 20
    n_epochs: 25
    warmup_episodes: 140
    steer: 0.5
    moved_weight: 21
    moved_balanced: true
    exploration_noise: 0.3
    noise_correlation: 0.7
    random_eps: 0.1
    symmetry: true
    lasting_success: true
    short_tests: true
    safe_cut: true

scales:
  # A critic that its policy climbs comes to overrate actions that the data lacks. Longer targets rest more on what
  # really followed, and less on that estimate.
  fast data object(): {n_step: 6, gamma: 0.97, n_epochs: 8, action_l2: 0.7}

  fast !data measured():
    episode_steps: episode()
    moved_distance: radii(1)  # hindsight learns nothing from a shorter move
    action_l2: in_rewards(action_l2)
    resting_l2: in_rewards(resting_l2)
    imitation: in_rewards(imitation)
    n_batches: for_held_actions(n_batches)
  # Long episodes often end early, so the updates follow the steps that were really taken.
  fast !data measured() over(50):
    gamma: discount(trip)
    episodes_per_cycle: covering(280, episode_steps)
    warmup_episodes: fitting(5000, episode_steps, 20)
    n_cycles: covering(5600, episodes_per_cycle, episode_steps)
    update_per_step: per_step(n_batches, 280)

  # The task's own reward says which way to go, so nothing needs hindsight. A cut would hide the end of an episode.
  fast without_goal():
    relabel_percent: 0
    symmetry: false
    steer: 0
    moved_weight: 1
    moved_balanced: false
    action_l2: 0
    saturation_l2: 0.1  # or a deterministic policy sticks at the bounds of its actions
    resting_l2: 0
    episode_steps: 0
    gamma: discount(horizon)
    n_step: 3
    polyak: 0.99
    lr_actor: 1e-3
    lr_critic: 1e-3
    halve_lr_every: 50000
    noise_correlation: 0
    random_eps: 0
  fast !data without_goal():
    imitation: 0
    update_per_step: 1
    episodes_per_cycle: covering(200, horizon)
    warmup_episodes: fitting(1000, horizon, 5)
    n_cycles: 25
    n_test_rollouts: fitting(10000, horizon, 10, 100)

  # A cycle plays a whole batch. The more steps that is, the cheaper each is, and the fewer updates it earns.
  fast !data batched():
    n_batches: for_a_batch(n_batches, 0.5)
    update_per_step: for_a_batch(update_per_step, -0.5)
    n_cycles: for_a_batch(n_cycles, -0.5)
    episodes_per_cycle: whole_batches(episodes_per_cycle)
    warmup_episodes: whole_batches(warmup_episodes)
    buffer_size: steps_of_batches(4, buffer_size)
    short_tests: false
  # One batch finds the hand, the next its touches, and the third handles the object.
  fast !data batched() object(): {warmup_episodes: "whole_batches(warmup_episodes, 3)"}

# Values for single tasks. A cut that was measured on the task itself needs no watching.
task:
  fast !data env=FetchReach:
    warmup_episodes: 20
    episodes_per_cycle: 4
    n_batches: 50
    n_cycles: 7
    n_epochs: 2
    symmetry: false  # it is solved before there are enough episodes to tell its symmetries
  # Rough actions drop an object that a hand turns, and hindsight alone offers only small turns.
  fast !data in-hand:
    episode_steps: 80
    safe_cut: false
    episodes_per_cycle: 10
    warmup_episodes: 50
    n_batches: 150
    update_per_step: null
    n_cycles: 100
    n_epochs: 50
    hidden_size: 192
    batch_size: 256
    close_columns: 0
    clip_range: 5
    lr_actor: 1e-3
    lr_critic: 1e-3
    halve_lr_every: 120000
    resting_l2: 0
    n_step: 3
    policy_polyak: 0.99
    action_l2: 0.2
    saturation_l2: 0.03
    imitation: 0.5
    aim_within: 0.6  # a turn of 1.2 radians. Shown a far goal itself, even a skilled policy stalls
    steer: 0
    exploration_noise: 0.2
    noise_correlation: 0.5
    random_eps: 0.03
    moved_weight: 1
    moved_balanced: false

variant:
  # Each of 64 ranks plays one episode and learns from 64 rows. They take turns at the two, so that none is idle
  # whatever a step of the task costs.
  large !data:
    hidden_size: 256
    batch_size: 4096
    episodes_per_cycle: 64
    n_batches: 40
    update_per_step: null
    overlap: false
    warmup_episodes: 256
    n_cycles: 50
    n_epochs: 100
    n_test_rollouts: 128
    short_tests: false
  # It learns more from each step, acts on it sooner, and ends after half as many episodes.
  sample-efficient !data:
    update_per_step: per_step(5, 2)
    warmup_episodes: at_most(warmup_episodes, 60)
    episodes_per_cycle: episodes_of(80)
    n_cycles: cycles_for_half(80)
    n_epochs: epochs_for_half(80)
    halve_lr_every: times(halve_lr_every, 3)
  # A policy that already works follows its own successes, so it explores only a little, and is not pulled to rest.
  fast !data demos|init_policy:
    exploration_noise: at_most(exploration_noise, 0.1)
    random_eps: 0
    steer: at_most(steer, 0.1)
    action_l2: 0
    resting_l2: 0
    imitation: 0
  # Whoever has demonstrations has few steps to spend.
  fast demos: {clip_range: 5}  # a few episodes show too little of each column's range
  fast demos !large !batched():
    warmup_episodes: 4
    update_per_step: per_step(3, 5)
    episodes_per_cycle: episodes_of(200)
    n_cycles: 20
    halve_lr_every: times(halve_lr_every, 3)
