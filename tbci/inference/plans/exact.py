"""Sums and integrates one connected joint on a grid, by variable elimination."""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import cached_property

import numpy as np

from tbci import limits, memory
from tbci.inference.integrals.cuts import standardised
from tbci.inference.integrals.degrees import Degrees
from tbci.inference.integrals.quadrature import Panels, Rule, gauss_rule
from tbci.inference.joint import Joint, beta_shapes, switched_by, without_idle
from tbci.inference.pieces import in_pieces
from tbci.inference.plans.plan import Plan, Want, named
from tbci.inference.sums.acyclic import AcyclicSum, SolvedAcyclic
from tbci.inference.sums.elimination import Solved
from tbci.inference.sums.grid import STEP_COST, Grid, Sum, TooCostly
from tbci.inference.sums.tensors import Tensor, aligned, contract
from tbci.model import ops
from tbci.model.families import Beta
from tbci.model.terms import CASE, Array, Expr, Var, bounds, evaluate, leaves, subterms, variables

_MOST_DEGREE = 400
_MANY_CASES = 16
"""These share one grid, so panels have to be fine wherever any of them has its mass."""
_LIKELY_PANELS = 8
_SLACK_OF_A_SHARE = 2.5
"""In logs. The grid for the total then usually does for the shares too."""
_MOST_REFINEMENTS = 60
_MOST_REFINING = 5e8
_QUICK_REFINING = 1e8
"""When sampling is allowed instead. Densities take several times as long as plain sums do."""
_AT_HAND, _FRESH_COST = 4e7, 6
"""Past this many elements held, each new one takes as long to get as several take to sum."""
_ROUNDING = 1e-15
_MOST_NOISE = 1e-6
_SETTLED = 2e-9
"""Halving the panels quarters the error at a corner, so it is then a third of the change."""


def by_case(tensor: Tensor, cases: int) -> Array:
    return np.broadcast_to(tensor.logs(), (1, cases))


def idle_variables(joint: Joint, factors: list[Expr], grid: Grid) -> list[Tensor]:
    """A finite variable whose values all weigh the same may be in no factor, and still counts."""
    used = set(variables(factors))
    idle = [grid.points[var][0] for var in joint.priors if var.size and var not in used]
    return [Tensor(axes, np.zeros([grid.sizes[axis] for axis in axes])) for axes in idle]


class Discretised:
    """A joint whose continuous variables are each given the nodes of a quadrature rule."""

    def __init__(self, joint: Joint, cases: int, apart: Container[Var]) -> None:
        self.cases = cases
        finite = [var for var in joint.priors if var.size]
        if len(finite) < len(joint.priors):  # a real variable that nothing needs integrates to 1
            joint = joint._replace(priors=without_idle(joint.times(Joint({}, [*finite]))).priors)
        self.continuous = [var for var in joint.priors if not var.size]
        most_degree = _MOST_DEGREE * (2 if cases >= _MANY_CASES else 1)
        if self.continuous:
            joint = standardised(joint, cases, most_degree)
            self.continuous = [var for var in joint.priors if not var.size]
        self.joint = joint
        self.factors = joint.flat()
        self.degrees = Degrees(cases).in_worst_case(self.factors) if self.continuous else {}
        self.adaptive = [v for v in self.continuous if self.degrees.get(v, 0) > most_degree]
        # A strength shares an axis with its edge: one point for no edge, and one for each node.
        partners = {coin: var for var, coin in switched_by(joint).items() if coin not in apart}
        self.switches = {var: coin for coin, var in partners.items()}

    @cached_property
    def noise(self) -> float:
        """The rounding error of its log weights, which grows with the counts in them."""
        counts = [term.args[0] for term in subterms(self.factors) if term.op is ops.scale]
        sizes = [bounds(count)[1] for count in counts if leaves(count) <= {CASE}]
        sizes += [sum(beta_shapes(prior) or ()) for prior in self.joint.priors.values()]
        return _ROUNDING * max(size for size in sizes if size < np.inf)

    @cached_property
    def has_slanting_corner(self) -> bool:
        """One that no cut removed. Each variable's own posterior is smooth, and doesn't show it."""
        adaptive = set(self.adaptive)
        terms = subterms(self.factors) if len(adaptive) > 1 else ()
        return any(term.op.has_corners and len(adaptive & term.leaves) > 1 for term in terms)

    def _rule(self, var: Var, panels: Panels | None) -> Rule:
        prior = self.joint.priors[var]
        shapes = beta_shapes(prior) or (1.0, 1.0)
        if panels is None:
            size = int(self.degrees.get(var, 0)) // 2 + 1
            nodes, log_weights = gauss_rule(size if size < 16 else -(-size // 8) * 8, *shapes)
        else:
            nodes, log_weights = panels.rule()
            log_weights = log_weights + evaluate(Beta(*shapes).log_inside(var), {var: nodes})
        low, high = prior.support()
        return Rule(low + (high - low) * nodes, log_weights)  # type: ignore[operator]

    def grid(self, panels: dict[Var, Panels]) -> tuple[Grid, list[Tensor]]:
        """The grid, and the weight of each point on each continuous axis."""
        grid, weights = Grid(), []
        grid.add(CASE, np.arange(self.cases))
        for var in self.joint.priors:
            if var.size:
                grid.add(var)
        for var in self.continuous:
            nodes, log_weights = self._rule(var, panels.get(var))
            if coin := self.switches.get(var):
                nodes, log_weights = np.append(nodes[0], nodes), np.append(0.0, log_weights)
                grid.add(coin, np.minimum(np.arange(len(nodes)), 1.0), var.serial)
            grid.add(var, nodes)
            if len(nodes) > 1:
                weights.append(Tensor((var.serial,), log_weights))
        weights += idle_variables(self.joint, self.factors, grid)
        return grid, weights


class Eliminated(Plan):
    def __init__(
        self,
        joint: Joint,
        cases: int,
        by_families: bool = False,
        apart: Container[Var] = (),
        budget: float = limits.OPERATIONS,
    ) -> None:
        """Variables that are `apart` keep an axis to themselves."""
        self._cases = cases
        self._by_families = by_families
        self._keep = (CASE.serial,) * (cases > 1)
        self._problem = problem = Discretised(joint, cases, apart)
        self._precise = not (problem.adaptive or by_families)
        most = _MOST_REFINING if budget > limits.QUICK_OPERATIONS else _QUICK_REFINING
        self._most_refining = min(budget / 4 * min(cases, _MANY_CASES), most)
        self._marginals: dict[Var, Array | None] = {}
        self._resolved: set[Var | None] = set()
        self._prepare(_LIKELY_PANELS)
        self.largest = self._sum.largest
        self.cost = self._sum.cost * (4 if problem.adaptive else 1) + STEP_COST * self._sum.steps
        if self._sum.affordable:
            self.cost += _FRESH_COST * max(self._sum.space - _AT_HAND, 0.0)
        else:
            refusal = TooCostly(self.cost, self._sum.space)
            self.lacks = refusal if refusal.bytes else None
            self.cost = max(self.cost, 2 * limits.OPERATIONS)

    def _prepare(self, panels: int | dict[Var, Panels]) -> None:
        problem = self._problem
        if isinstance(panels, int):
            panels = dict.fromkeys(problem.adaptive, Panels(np.linspace(0, 1, panels + 1)))
        self._panels = panels
        self._grid, weights = problem.grid(panels)
        method = AcyclicSum if self._by_families else Sum
        self._sum = method(problem.factors, self._grid, self._keep, weights)
        self.free()

    @cached_property
    def _solved(self) -> Solved | SolvedAcyclic:
        solved = self._sum.solve()
        memory.cached(self)
        return solved

    def free(self) -> None:
        vars(self).pop("_solved", None)

    def solve(self) -> Array:
        if self._problem.adaptive:
            if self._problem.noise > _MOST_NOISE:
                raise TooCostly(np.inf)
            self._prepare(2)
        self._refine([])
        total = by_case(self._solved.total, self._cases)
        if self._problem.has_slanting_corner:
            total = self._confirmed(total)
        for var in self._problem.adaptive:
            unresolved, infinite = self._panels[var].poles(self._masses(var, None))
            if (unresolved & ~infinite).any():
                raise TooCostly(np.inf)
            total = np.where(infinite, np.inf, total)
        return total

    def _confirmed(self, total: Array) -> Array:
        """Halves every panel until the total settles, unless that would plainly take too long."""
        halvings = 1.0
        while self._sum.cost * 2 ** (len(self._panels) * halvings) <= self._most_refining:
            self._prepare({var: panels.halved() for var, panels in self._panels.items()})
            before, total = total, by_case(self._solved.total, self._cases)
            change = np.abs(np.where(np.isfinite(total), total - before, 0.0)).max()
            if change < max(_SETTLED, 100 * self._problem.noise):
                return total
            halvings = max(np.log2(min(change, 1.0) / _SETTLED) / 2, 1.0)
        raise TooCostly(np.inf)

    def _refine(self, finite: Iterable[Var]) -> None:
        """Makes the grid fine enough for the total, or for each value of some finite variables.

        A sum can be smooth where its terms aren't, so the first doesn't give the second.
        """
        adaptive, before, spent = self._problem.adaptive, self._panels, 0.0
        wanted: list[Var | None] = [*finite] or [None]
        wanted = [var for var in wanted if var not in self._resolved] if adaptive else []
        for _ in range(_MOST_REFINEMENTS):
            finer = {
                var: next(filter(None, (self._refined(var, by) for by in wanted)), None)
                for var in adaptive
            }
            if not any(finer.values()):
                self._resolved.update(wanted)
                return
            self._prepare({var: finer[var] or old for var, old in self._panels.items()})
            if (spent := spent + self._sum.cost) > self._most_refining:
                break
        self._prepare(before)
        raise TooCostly(max(spent, self._most_refining))

    def _serves(self, finite: Iterable[Var]) -> bool:
        if (self.total == np.inf).any():
            return False
        try:
            self._refine(finite)
        except TooCostly:
            return False
        return True

    def discretised(self) -> tuple[list[Expr], Grid, list[Tensor]]:
        """The factors, a grid that is fine enough for them, and its weights."""
        if self._problem.adaptive:
            self.run()
            self._refine(var for var in self._problem.joint.priors if var.size)
        return self._problem.factors, *self._problem.grid(self._panels)

    def _refined(self, var: Var, by: Var | None) -> Panels | None:
        slack = 0.0 if by is None else _SLACK_OF_A_SHARE
        return self._panels[var].refined(self._masses(var, by) - slack, self._problem.noise)

    def _masses(self, var: Var, by: Var | None) -> Array:
        """The log posterior of a variable's nodes, by case and by any finite variable's value."""
        own = self._grid.points[by][0] if by else ()
        axes = tuple(dict.fromkeys([var.serial, *own, *self._keep]))
        if (tensors := self._solved.posterior([var.serial, *own])) is None:
            raise TooCostly(np.inf)
        posterior = tensors[0] if by is None else Sum([], self._grid, axes, tensors).solve().total
        masses = aligned(posterior.axes, posterior.logs(), axes)
        return masses.reshape(len(masses), -1)[var in self._problem.switches :]

    def marginal(self, var: Var) -> Array | None:
        """Once the tables have had to be freed, it keeps every marginal on remaking them."""
        self.run()
        if "_solved" not in vars(self) and not self._marginals:
            self._marginals = {v: self._marginal(v) for v in self._problem.joint.priors if v.size}
        return self._marginals[var] if self._marginals else self._marginal(var)

    def _marginal(self, var: Var) -> Array | None:
        if not self._serves([var]):
            return None
        axes, values = self._grid.points[var]
        if not (axes and (found := self._solved.posterior(axes))):
            return None
        chances = np.exp(aligned(found[0].axes, found[0].logs(), (*axes, CASE.serial)))
        if axes != (var.serial,):  # it shares the axis of the strength that it switches on
            chances = (values == np.arange(var.size or 0)[:, None]) @ chances
        return np.asarray(chances[:, None] + np.zeros(self._cases))

    def shortcut(self, extra: Joint, want: Want) -> Array | None:
        known = self._weighed(extra)
        return known if known is None or self._precise or want.is_met_by(known) else None

    def _weighed(self, extra: Joint) -> Array | None:
        factors = extra.flat()
        mentioned = variables(factors)
        if not all(var.size for var in [*mentioned, *extra.priors]):
            return None  # the grid was chosen without these factors in mind
        if not self._serves(var for var in mentioned if var not in extra.priors):
            return None
        grid = Grid(self._grid) if extra.priors else self._grid
        for var in extra.priors:
            grid.add(var)
        axes = {
            axis for var in mentioned if var not in extra.priors for axis in grid.points[var][0]
        }
        posterior = self._solved.posterior(axes) if axes else []
        if posterior is None:
            return None
        if len(posterior) == 1 and not extra.priors:
            scope = tuple(dict.fromkeys([*posterior[0].axes, *self._keep]))
            tensors = [posterior[0], grid.tabulate(ops.add(*factors), scope)]
            rank = {axis: place for place, axis in enumerate(scope)}
            return by_case(contract(tensors, axes, rank), self._cases)
        pieces = in_pieces(factors)
        weighed = Sum(pieces, grid, self._keep, posterior + idle_variables(extra, pieces, grid))
        if not weighed.affordable or weighed.cost > 4 * self.cost + 1e6:
            return None
        return by_case(weighed.solve().total, self._cases)

    def describe(self) -> list[str]:
        problem = self._problem
        finite = [var for var in problem.joint.priors if var.size]
        exact = [var for var in problem.continuous if var not in problem.adaptive]
        steps = [
            *["Sum over all acyclic graphs, by subsets of their nodes"] * self._by_families,
            *[f"Sum over {named(finite)}"] * bool(finite),
            *[f"Integrate {named(exact)} by exact Gauss rules"] * bool(exact),
            *[f"Integrate {named(problem.adaptive)} adaptively"] * bool(problem.adaptive),
        ]
        leaf = f"Leaf: {len(problem.factors):,} factors; largest table {self.largest:,.0f}"
        return ["  " * depth + line for depth, line in enumerate([*steps, leaf])]
