"""Write digits.npz: scikit-learn's handwritten digits with all but five labels per class hidden.

The images are the test set of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998).
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

X, truth = load_digits(return_X_y=True)
rng = np.random.default_rng(0)
shown = np.concatenate([rng.choice(np.flatnonzero(truth == digit), 5, replace=False) for digit in range(10)])
y = np.full(len(truth), -1)
y[shown] = truth[shown]
np.savez_compressed(Path(__file__).with_name("digits.npz"), X=X.astype(np.uint8), y=y, y_true=truth)
