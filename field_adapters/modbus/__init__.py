"""Modbus: register maps, the adapter and the emulator."""
