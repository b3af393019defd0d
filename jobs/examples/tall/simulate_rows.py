"""Simulates the data of regression.stan: python3 simulate_rows.py ROWS FILE.h5"""

import sys

import h5py
import numpy as np

ALPHA, SIGMA, BETA = 1.0, 0.5, np.linspace(-1, 1, 8)

n_rows, path = int(sys.argv[1]), sys.argv[2]
rng = np.random.default_rng(1)
predictors = rng.normal(size=(n_rows, len(BETA)))
with h5py.File(path, "w") as file:
    file["N"], file["K"] = predictors.shape
    file["X"] = predictors
    file["y"] = rng.normal(ALPHA + predictors @ BETA, SIGMA)
