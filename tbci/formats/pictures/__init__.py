"""Pictures of results. Only the modules that draw import matplotlib."""

FORMATS = ("svg", "png", "pdf", "dot")
KINDS = ("auto", "edges", "graph", "heatmap", "curves", "ratings", "bars", "posterior", "points")
