"""Modbus devices that judge what they are sent. Nothing here imports Wakegrid or pymodbus."""
