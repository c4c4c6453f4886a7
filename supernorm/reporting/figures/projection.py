"""t-SNE, on axes from −1 to 1."""

import numpy as np
from threadpoolctl import threadpool_limits

PERPLEXITY = 30


def project(embeddings: np.ndarray) -> np.ndarray:
    """Finite (N, D) to (N, 2). Equal rows share one point, and if all are equal it is the origin."""
    from sklearn.manifold import TSNE  # slow to import, and most figures do without

    distinct, place = np.unique(embeddings.astype(np.float64), axis=0, return_inverse=True)
    if len(distinct) < 2:
        return np.zeros((len(embeddings), 2))
    distinct -= distinct.mean(axis=0)
    tsne = TSNE(
        perplexity=min(PERPLEXITY, max(1, (len(distinct) - 1) / 3)),
        init="pca" if distinct.shape[1] > 1 else "random",
        random_state=0,
    )
    with threadpool_limits(1):  # the order of a threaded sum would change the picture
        points = tsne.fit_transform(distinct / np.abs(distinct).max()).astype(np.float64)
    low, high = points.min(axis=0), points.max(axis=0)
    return ((2 * points - low - high) / np.where(high > low, high - low, 1))[place.reshape(-1)]
