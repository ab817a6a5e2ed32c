"""From trials, and the worlds that queries ask about, to factors."""
