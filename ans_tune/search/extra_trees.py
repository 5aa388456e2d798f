"""The regression model of the forest sampler."""

import numpy as np

from ans_tune.search.unit_cube import Points

_TREES, _LEAST_LEAF = 24, 2


class ExtraTrees:
    """scikit-learn's trees, without its ensemble class, whose checks take several times as long as the fitting."""

    def __init__(self, features: Points, targets: Points, seed: int) -> None:
        import sklearn
        from sklearn.tree import ExtraTreeRegressor

        features, random = np.ascontiguousarray(features, np.float32), np.random.RandomState(seed)
        with sklearn.config_context(skip_parameter_validation=True):
            self._trees = [
                ExtraTreeRegressor(min_samples_leaf=_LEAST_LEAF, random_state=random).fit(
                    features, targets, check_input=False
                )
                for _ in range(_TREES)
            ]

    def predict(self, features: Points) -> tuple[Points, Points]:
        """The trees' mean and their standard deviation, each as rows × targets."""
        features = np.ascontiguousarray(features, np.float32)
        guesses = np.stack([tree.predict(features, check_input=False) for tree in self._trees])
        guesses = guesses.reshape(_TREES, len(features), -1)
        return guesses.mean(0), guesses.std(0)
