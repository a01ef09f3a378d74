import numpy as np


def stream(seed=0):
    return np.array([seed], np.uint64)


def random_states(count, n_spins, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), (count, n_spins))
