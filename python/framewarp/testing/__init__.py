"""Proof that two environments give the same results."""
