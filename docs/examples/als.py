"""Alternating least squares from the library `implicit`, with diseases as users and microbes as items.

pip install implicit
microbelink evaluate --model docs/examples/als.py:ALS
"""

import numpy as np
from implicit.als import AlternatingLeastSquares
from scipy import sparse

import microbelink as ml

PENALTIES = (3, 10, 30, 100)


class ALS(ml.Model):
    """Matrix factorisation whose penalty is selected on a validation set of a fifth of the training links."""

    factors: int = ml.parameter(32, low=1, high=500, search=(4, 128))
    alpha: float = ml.parameter(10.0, low=1, high=100)
    seed: int = ml.parameter(0, low=0, high=2**31, tuned=False)

    def compute_scores(self, links, penalty):
        model = AlternatingLeastSquares(self.factors, penalty, self.alpha, num_threads=1, random_state=self.seed)
        model.fit(sparse.csr_matrix(links), show_progress=False)
        return model.user_factors @ model.item_factors.T

    def score(self, data):
        validation_links = data.matrix * (np.random.default_rng(self.seed).random(data.shape) < 0.2)
        inner_training_links = data.matrix - validation_links

        def compute_log_rank_loss(penalty):
            scores = np.where(inner_training_links, -np.inf, self.compute_scores(inner_training_links, penalty))
            return np.log1p((-scores).argsort().argsort()[validation_links > 0]).sum()

        return self.compute_scores(data.matrix, min(PENALTIES, key=compute_log_rank_loss))
