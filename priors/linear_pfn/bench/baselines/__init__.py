"""The five methods that the paper compares with."""
