method: sac
env_kwargs: {radius: 0.2}
hidden_size: 32
n_cycles: 8
stop_at_success: 0.9
video: false
