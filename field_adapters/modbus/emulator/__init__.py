"""A simulated plant, served as Modbus devices."""
