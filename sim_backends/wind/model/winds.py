"""The columns of `winds`, an array with a row for each free-stream wind."""

DIRECTION, SPEED, TURBULENCE = range(3)  # in degrees, in m/s, and as a fraction
TRIAL_WIND = (270.0, 8.0, 0.06)  # any ordinary wind would do: it compiles or tries out a model
