"""Tables, frames and observations to trials."""
