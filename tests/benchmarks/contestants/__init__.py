"""One module a contestant. Importing it is not timed; calling one of its solvers is.

A solver takes an instance and returns the answers as numbers, or a dict that holds them under
"values" beside anything else that it knows. A module with `prepare` gets that step off the clock.
"""
