"""A new distribution, and a new form, each take a change to one source file."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import tbci

STUDENT = """
class Student(Distribution):
    parameters = {"df": POSITIVE, "centre": NUMBER}

    def log_inside(self, x):
        df, centre = self.params
        log_base = log(add(1.0, div(ops.power(sub(x, centre), 2.0), df)))
        constant = add(log_beta_function(0.5, div(df, 2.0)), mul(0.5, log(df)))
        return sub(mul(-0.5, add(df, 1.0), log_base), constant)

    def cdf(self, x):
        return ops.Special("stdtr", ops.UNIT)(self.params[0], sub(x, self.params[1]))


FAMILIES["student"] = Student
"""
NOISY_AND = '''
class NoisyAnd(Gate):
    """True if each linked cause is present and acts."""

    def outcome(self):
        return and_(*[and_(cause.present, cause.power) for cause in self.causes.values()])

    def distribution(self, urns):
        return coin(mul(*[mul(cause.present, cause.power) for cause in self.causes.values()]))


def _noisy_and(entries):
    causes = [
        Cause(e.atoms, or_(e.present, not_(e.linked)), where(e.linked, e.strength, 1.0))
        for e in entries
    ]
    return NoisyAnd(dict(enumerate(causes)))


GATES["noisy_and"] = GateForm(_noisy_and)
'''
ASK = """
import json, sys, tbci
theory = tbci.compile(sys.argv[1])
simulated = tbci.simulate(theory, runs=200, trials=20).to_pandas()["Y"].astype(float)
print(json.dumps([[answer.value for answer in theory.query()], simulated.tolist()]))
"""


def extended(folder, file, code, theory):
    """The answers and simulated values of Y, from a copy of tbci with more code in one file."""
    package = Path(tbci.__file__).parent
    shutil.copytree(package, folder / "tbci")
    for beside in ("grammars", "theories"):
        if (package.parent / beside).exists():
            shutil.copytree(package.parent / beside, folder / beside)
    with (folder / "tbci" / file).open("a", encoding="utf-8") as source:
        source.write(code)
    command = [sys.executable, "-c", ASK, theory]
    return json.loads(subprocess.check_output(command, cwd=folder, timeout=120))


def test_a_new_distribution(tmp_path):
    theory = """
        param df ~ choice(3, 30)
        predicate C
        predicate Y: real
        rule C -> Y
        form C ~ bernoulli(0.5)
        form Y ~ student(df, 2 * C)
        observe C, Y = 5
        query P(df = 3)
        query P(Y > 1 | not C, df = 3)
        query mean(Y[not C]) on trial 1
        """
    answers, simulated = extended(tmp_path, "model/families.py", STUDENT, theory)
    heavy, light = stats.t.pdf(3, [3, 30])
    assert answers == pytest.approx([heavy / (heavy + light), stats.t.sf(1, 3), 3])
    beyond = stats.t.sf([[3], [1]], [3, 30]).mean(0) @ [heavy, light] / (heavy + light)
    assert sum(y > 3 for y in simulated) / len(simulated) == pytest.approx(beyond, abs=0.02)


def test_a_new_form_with_noise_for_each_cause(tmp_path):
    theory = """
        param noisier ~ bernoulli(0.5)
        predicate A, B, Y, Z
        rule A -> Y
        rule B -> Y
        rule A -> Z with probability 0.5
        form A ~ bernoulli(0.5)
        form B ~ bernoulli(0.6)
        form Y ~ noisy_and { A: 0.8; B: 0.9 }
        form Z ~ if noisier then noisy_and { A: 0.2 } else noisy_and { A: 0.6 }
        observe A, Z
        query P(A -> Z)
        query P(Y | A)
        query P(Y[A] | not A, B, not Y)
        query P(Y[B] | A, not Y)
        query P(produced(A -> Y) | Y)
        """
    answers, simulated = extended(tmp_path, "model/noisy_or.py", NOISY_AND, theory)
    both = 0.8 * 0.9
    assert answers == pytest.approx([0.4 / 1.4, 0.6 * both, both, 0.4 * both / (1 - 0.6 * both), 1])
    assert sum(simulated) / len(simulated) == pytest.approx(0.3 * both, abs=0.03)
