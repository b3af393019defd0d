"""Simulates the data of sensors.stan: python3 sensors.py > sensors.json"""

import json
import random

GAIN, BIAS, SPREAD, NOISE = 1.03, 0.4, 0.5, 0.3
N_SENSORS, N_READINGS = 8, 200

rng = random.Random(1)
offsets = [rng.gauss(BIAS, SPREAD) for _ in range(N_SENSORS)]
sensor = [1 + n % N_SENSORS for n in range(N_READINGS)]
reference = [round(rng.uniform(-20, 30), 1) for _ in sensor]
reading = [
    round(rng.gauss(offsets[s - 1] + GAIN * t, NOISE), 2)
    for s, t in zip(sensor, reference, strict=True)
]
sizes = {"N": N_READINGS, "S": N_SENSORS}
print(json.dumps({**sizes, "sensor": sensor, "reference": reference, "reading": reading}))
