"""Envs in worker processes, beneath the vector envs of Gymnasium and of Stable-Baselines3."""
