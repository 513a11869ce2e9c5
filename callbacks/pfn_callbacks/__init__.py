"""Criteria that hold a network against an exact posterior, and the callback that logs them."""
