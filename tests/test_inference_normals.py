"""Regressions and hierarchies of normal means, against dense linear algebra."""

import numpy as np
import pytest
from scipy import integrate, stats

import tbci


def exactly(theory, *queries):
    found = theory.query(*queries)
    assert {answer.method for answer in found} == {"exact"}
    return pytest.approx([answer.value for answer in found], rel=1e-7, abs=1e-9)


def regression(slopes, rows, seed):
    """A theory and its rows, with the posterior's mean and covariance, and the log evidence."""
    random = np.random.default_rng(seed)
    x = np.c_[np.ones(rows), random.normal(size=(rows, slopes)).round(2)]
    y = (x @ random.normal(size=slopes + 1) + random.normal(size=rows)).round(2)
    places = range(1, slopes + 1)
    lines = [f"param b{i} ~ normal(0.5, 2)" for i in range(slopes + 1)]
    lines += [f"given predicate X{i}: real" for i in places]
    lines += ["predicate Y: real", *[f"rule X{i} -> Y" for i in places]]
    lines += [f"form Y ~ normal(b0 + {' + '.join(f'b{i} * X{i}' for i in places)}, 0.8)"]
    for row, value in zip(x, y, strict=True):
        lines += [f"observe {', '.join(f'X{i} = {row[i]}' for i in places)}, Y = {value}"]
    covariance = np.linalg.inv(x.T @ x / 0.8**2 + np.eye(slopes + 1) / 4)
    mean = covariance @ (x.T @ y / 0.8**2 + 0.5 / 4)
    marginal = stats.multivariate_normal(x.sum(1) * 0.5, 4 * x @ x.T + 0.8**2 * np.eye(rows))
    return "\n".join(lines), mean, covariance, marginal.logpdf(y)


@pytest.mark.parametrize(("slopes", "rows"), [(3, 12), (5, 20), (4, 2)])
def test_a_regression(slopes, rows):
    text, mean, covariance, evidence = regression(slopes, rows, seed=rows)
    gap = np.eye(slopes + 1)[1] - np.eye(slopes + 1)[2]
    difference = stats.norm(gap @ mean, np.sqrt(gap @ covariance @ gap))
    queries = "mean(b1)", "sd(b0)", "P(b1 > b2)", "log_evidence()"
    expected = [mean[1], np.sqrt(covariance[0, 0]), difference.sf(0), evidence]
    assert expected == exactly(tbci.compile(text), *queries)


def test_a_long_table_beside_one_more_normal_observation():
    text, mean, covariance, _ = regression(1, 80, seed=1)
    text += "\npredicate Z: real; form Z ~ normal(b0 + b1, 0.1); observe Z = 1"
    gain = covariance.sum(1) / (covariance.sum() + 0.1**2)
    expected = list(mean + gain * (1 - mean.sum()))
    assert expected == exactly(tbci.compile(text), "mean(b0)", "mean(b1)")


def test_a_hierarchy_of_means_with_an_unknown_spread():
    scores, errors = np.array([12, -3, 7, 0, 21, 4]), np.array([6, 9, 5, 11, 8, 7])
    text = """
    type Group; entities Group: g0..g5
    param mu ~ normal(0, 10); param tau ~ uniform(0, 20)
    param theta(Group) ~ normal(mu, tau); param error(Group)
    predicate Score(Group): real
    form Score(G) ~ normal(theta(G), error(G))
    """
    for group, (score, error) in enumerate(zip(scores, errors, strict=True)):
        text += f"set error(g{group}) = {error}; observe Score(g{group}) = {score}\n"

    def weighted(tau):
        covariance = 100 + np.diag(tau**2 + errors**2)
        pull = np.linalg.solve(covariance, scores)
        density = stats.multivariate_normal(cov=covariance).pdf(scores) / 20
        return density * np.array([1, tau, 100 * pull.sum(), 100 * pull.sum() + tau**2 * pull[0]])

    total, *sums = integrate.quad_vec(weighted, 0, 20, epsrel=1e-11)[0]
    queries = "log_evidence()", "mean(tau)", "mean(mu)", "mean(theta(g0))"
    assert [np.log(total), *(sums / total)] == exactly(tbci.compile(text), *queries)
