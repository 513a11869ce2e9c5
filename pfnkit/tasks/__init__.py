"""What a prior's batch type implies: its networks, its loss and its criteria."""
