"""NumPyro: Gibbs steps for the edges and NUTS for the strengths, one gene at a time."""

import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs


def genes(data, first=5):
    """Run the first few genes and extrapolate, charging for compilation only once."""
    start = time.perf_counter()
    kernel = DiscreteHMCGibbs(NUTS(_model), modified=True)
    mcmc = MCMC(kernel, num_warmup=500, num_samples=10_000, progress_bar=False, jit_model_args=True)
    values, durations = [], []
    for gene, expressed in enumerate(data["genes"][:first]):
        began = time.perf_counter()
        arrays = map(jnp.array, (data["x"], expressed, 1))
        mcmc.run(jax.random.PRNGKey(gene), *arrays, data["prior"])
        values += np.asarray(mcmc.get_samples()["edge"]).mean(0).tolist()
        durations.append(time.perf_counter() - began)
    rest = (len(data["genes"]) - first) * statistics.median(durations[1:])
    seconds = time.perf_counter() - start + rest
    return {"values": values, "seconds": seconds, "extrapolated": f"{first} genes"}


def _model(injected, effects, trials, prior):
    background = numpyro.sample("w0", dist.Uniform())
    with numpyro.plate("causes", injected.shape[1]):
        edge = numpyro.sample("edge", dist.Bernoulli(prior))
        strength = numpyro.sample("w", dist.Uniform())
    log_off = jnp.log1p(-background) + injected @ (edge * jnp.log1p(-strength))
    numpyro.sample("y", dist.Binomial(trials, -jnp.expm1(log_off)), obs=effects)
