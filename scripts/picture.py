"""Draws the README's picture: a slice of TensorLy's Kinetic tensor, before and after.

python scripts/picture.py docs/images/completed.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from tensorly.datasets import load_kinetic

import dtc

kinetic = load_kinetic()
measured = np.where(kinetic.missing_values_position, np.nan, kinetic.tensor)
given = np.where(np.random.default_rng(0).random(measured.shape) < 0.95, np.nan, measured)
panels = {
    "Given: 5% of the cells": given,
    "dtc.complete": dtc.complete(given),
    "Measured": measured,
}

figure, axes = plt.subplots(1, 3, figsize=(9, 2.7), sharey=True, layout="constrained")
sample = np.isnan(measured).sum(axis=(1, 2, 3)).argmin()
scale = {"vmin": measured[sample].min(), "vmax": measured[sample].max()}
for axis, (title, tensor) in zip(axes, panels.items(), strict=True):
    axis.imshow(tensor[sample].reshape(120, 60), aspect="auto", interpolation="none", **scale)
    axis.set(title=title, xlabel="time")
axes[0].set_ylabel("emission × excitation")
figure.savefig(sys.argv[1], dpi=100)
