"""The default wind learner's parts: a critic and an actor in each turbine, and their consensus."""
