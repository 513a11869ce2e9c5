"""What the criteria callback logs for a network that selects: it beside an exact posterior."""
