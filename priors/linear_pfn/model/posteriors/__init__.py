"""What an engine answers, and the laws of coefficients and new rows that follow from it."""
