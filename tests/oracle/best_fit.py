"""`estimate mle`: the answers at the params that a general-purpose optimiser finds."""

import numpy as np
from scipy import optimize

from .case import Case
from .queries import Learner, Occasion, Undefined, log_evidence
from .runs import Unsuitable
from .terms import Constant

STARTS = (0.2, 0.5, 0.85)


class BestFit(Case):
    """Only for a likelihood with one peak, on which the maximisers can't disagree."""

    ranges: dict

    @classmethod
    def of(cls, case, ranges):
        # The prior that these compare with, and the trials that they leave out, have no best fit.
        queries = [q for q in case.queries if q.after is None and "support" not in q.text]
        fitted = cls(case.statements, case.observations, queries, case.settings, tolerance=2e-4)
        fitted.atoms, fitted.entities = case.atoms, case.entities
        fitted.ranges = {p: span for p, span in ranges.items() if p not in dict(case.settings)}
        if not fitted.ranges or "require" in case.text or "prefer" in case.text:
            raise Unsuitable("there is nothing to fit, or the bounds aren't a box")
        return fitted

    @property
    def text(self):
        spellings = ["estimate mle\n", 'condition "fitted" { estimate mle }\n']
        return spellings[len(self.queries) % 2] + super().text

    def learner(self, point, budget):
        values = [(param, Constant("", x)) for param, x in zip(self.ranges, point, strict=True)]
        return Learner(self.statements, self.settings + values, self.observations, budget)

    def solve(self, budget):
        def misfit(point):
            try:
                return -log_evidence().evaluate(Occasion(self.learner(point, budget), None, None))
            except Undefined:
                return 100.0

        bounds = np.array(list(self.ranges.values()))
        starts = [
            bounds[:, 0] + np.ptp(bounds, axis=1) * np.roll(STARTS, n)[: len(bounds)]
            for n in range(3)
        ]
        fits = [
            optimize.minimize(misfit, start, method="SLSQP", bounds=bounds, tol=1e-14)
            for start in starts
        ]
        # Every start can end at the corner where two ridges meet, so step away from it too.
        peak = fits[0].x
        steps = np.diag(np.where(peak > bounds.mean(1), -0.05, 0.05))
        is_flat = any(misfit(peak + step) < fits[0].fun + 1e-12 for step in steps)
        if is_flat or np.ptp([fit.x for fit in fits], axis=0).max() > 1e-6:
            raise Unsuitable("the maximisers may disagree")
        best = self.learner(peak.round(7).tolist(), budget)
        self.answers = [(query, query.answers(best)) for query in self.queries]
