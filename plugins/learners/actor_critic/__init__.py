"""Scalable Actor-Critic (Qu, Wierman and Li 2019)."""
