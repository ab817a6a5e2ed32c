"""Ways to find a joint's total, and the planner that chooses among them."""
