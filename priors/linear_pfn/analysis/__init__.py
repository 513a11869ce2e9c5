"""A question and a table in, a `Result` out, and what can be asked of that result."""
