"""Simulates five years of a fund's daily returns: python3 simulate.py > returns.csv"""

import datetime
import math
import random

MEAN, SCALE, DEGREES_OF_FREEDOM = 0.0006, 0.007, 4
N_DAYS = 1260

rng = random.Random(6)
days = (datetime.date(2021, 1, 4) + datetime.timedelta(n // 5 * 7 + n % 5) for n in range(N_DAYS))
print("date,return")
for day in days:
    spread = math.sqrt(DEGREES_OF_FREEDOM / rng.gammavariate(DEGREES_OF_FREEDOM / 2, 2))
    print(f"{day},{rng.gauss(MEAN, SCALE * spread):.5f}")
