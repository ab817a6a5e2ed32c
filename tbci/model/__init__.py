"""What the compiler makes: terms, distributions, forms, and the ground model."""
