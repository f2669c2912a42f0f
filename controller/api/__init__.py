"""What a plugin sees. Its public names are imported from `wakegrid.controller`."""
