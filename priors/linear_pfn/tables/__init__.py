"""From what a user has (a file, a DataFrame, an array) to the numbers that the model takes."""
