"""Print theories/studies/cluster_cancer.csv, drawn as Griffiths & Tenenbaum's Table C1 describes.

The paper rejects maps with cases too near the edge or each other, or stray cases too near the
cluster, but gives no distances. The three below are ours.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist

SIDE = 10
MARGIN = 0.5
APART = 0.15
CLEAR_OF_CLUSTER = 1.5

# Cases, cases in the cluster, and the cluster's variance.
MAPS = [
    (3, 2, 0.2),
    (6, 4, 0.2),
    (12, 8, 0.2),
    (8, 2, 0.2),
    (8, 3, 0.2),
    (8, 4, 0.2),
    (8, 5, 0.2),
    (6, 4, 0.8),
    (6, 4, 0.05),
    (3, 0, 0.2),
    (8, 0, 0.2),
    (12, 0, 0.2),
]


def draw(rng, total, clustered, variance):
    while True:
        cluster = rng.normal(rng.uniform(0, SIDE, 2), np.sqrt(variance), (clustered, 2)).round(2)
        strays = rng.uniform(0, SIDE, (total - clustered, 2)).round(2)
        points = np.vstack([cluster, strays])
        if (
            np.all((points >= MARGIN) & (points <= SIDE - MARGIN))
            and np.all(pdist(points) >= APART)
            and np.all(cdist(cluster, strays) >= CLEAR_OF_CLUSTER)
        ):
            return points


def main():
    rng = np.random.default_rng(2009)
    print("map,case,x,y")
    for number, (total, clustered, variance) in enumerate(MAPS, 1):
        name = f"{number}: {clustered} of {total}" + (f" at {variance}" if clustered else "")
        for case, (x, y) in enumerate(draw(rng, total, clustered, variance), 1):
            print(f"{name},k{case},{x:.2f},{y:.2f}")


if __name__ == "__main__":
    main()
