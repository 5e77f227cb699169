# What demonstrations and a physical machine need, whatever the method.
variant:
  demos|init_policy|robot !data: {guidance: 100}
  robot:
    episodes_per_cycle: 1
    overlap: false
    episode_steps: 0
    n_test_rollouts: 0
    short_tests: false
    n_cycles: 20
    n_epochs: 15
    save_minutes: 0
    video: false
    do_nothing: false
  # A step of a machine costs more than many updates.
  fast robot:
    update_per_step: per_step(4, 1)
    warmup_episodes: at_most(warmup_episodes, 60)
    halve_lr_every: 30000
