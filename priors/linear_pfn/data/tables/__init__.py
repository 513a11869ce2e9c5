"""From a DataFrame or an array to the numbers that the model takes."""
