"""The pytest plugins: `plugin` reports results, and `tracing` records what each test uses."""
