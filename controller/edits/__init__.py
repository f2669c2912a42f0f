"""Going on with a run on devices after its site file was edited."""
