"""Built-in learners and baselines."""
