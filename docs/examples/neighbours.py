import numpy as np

import microbelink as ml


class Neighbours(ml.Model):
    """Score each microbe by its links to other diseases, weighted by the cosine similarity of the diseases."""

    sharpness: float = ml.parameter(2.0, low=0.5, high=5)

    def score(self, data):
        links = data.matrix
        link_counts = np.maximum(links.sum(axis=1), 1)
        similarity = links @ links.T / np.sqrt(np.outer(link_counts, link_counts))
        return similarity**self.sharpness @ links
