"""Filters along time, the first axis, for the paths that parts of a face take."""

import cv2
import numpy as np


def smoothed(paths: np.ndarray, spread: float) -> np.ndarray:
    """Return the paths under a Gaussian whose standard deviation is `spread` steps."""
    columns = paths.reshape(len(paths), -1)
    blurred = cv2.GaussianBlur(columns, (1, 0), 0, None, spread, cv2.BORDER_REPLICATE)
    return blurred.reshape(paths.shape)


def running_median(paths: np.ndarray, reach: int) -> np.ndarray:
    """Return the median over `reach` steps before and after each time."""
    from scipy.ndimage import median_filter

    # SciPy is far quicker on one long row, so the padded paths are laid end to end.
    rows = np.pad(paths.reshape(len(paths), -1).T, ((0, 0), (reach, reach)), mode="symmetric")
    medians = median_filter(rows.ravel(), 2 * reach + 1).reshape(rows.shape)
    return medians[:, reach : reach + len(paths)].T.reshape(paths.shape)
