"""faircut as a scikit-learn classifier, and a scorer that counts money."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        "faircut.sklearn needs scikit-learn. Install faircut with the extra: faircut[sklearn]."
    ) from error

from faircut.sklearn.classifier import FairThresholdClassifier
from faircut.sklearn.scorer import profit_scorer

__all__ = ["FairThresholdClassifier", "profit_scorer"]
