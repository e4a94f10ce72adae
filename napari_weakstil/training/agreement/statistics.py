"""ICC and kappa of a table of slides by readers, in which NaN is a missing reading."""

from functools import partial

import numpy as np
from scipy import linalg, optimize, stats
from scipy.sparse.csgraph import connected_components

from napari_weakstil.scoring.verdict import is_high
from napari_weakstil.training import metrics
from napari_weakstil.training.metrics import Measured, Values

UNDEFINED = Measured(np.nan, np.nan, np.nan)


def icc(percents: Values) -> Measured:
    """Two-way random, absolute agreement, single reader: Shrout and Fleiss's ICC(2,1).

    For a complete table it is that of the usual ANOVA, with McGraw and Wong's interval. Where
    readings are missing, the variances are REML's, and the interval is the same with the design's
    own degrees of freedom.
    """
    is_read = ~np.isnan(percents)
    kept = np.ix_(is_read.any(1), is_read.any(0))
    read, values = is_read[kept].astype(float), np.nan_to_num(percents[kept])
    (slides, readers), total = read.shape, read.sum()
    groups = connected_components(read.T @ read, return_labels=False) if total else 0
    slide_df, reader_df = slides - groups, readers - groups
    error_df = total - slides - reader_df
    if min(slide_df, reader_df, error_df) < 1:
        return UNDEFINED
    per_slide = read.sum(1, keepdims=True)
    within_slides = (values - values.sum(1, keepdims=True) / per_slide) * read
    within_readers = (values - values.sum(0) / read.sum(0)) * read
    information = np.diag(read.sum(0)) - read.T @ (read / per_slide)
    reader_sums = within_slides.sum(0)
    reader_ss = reader_sums @ linalg.pinvh(information, rtol=1e-10) @ reader_sums
    error_ss = max(np.square(within_slides).sum() - reader_ss, 0)
    slide_ms = (np.square(within_readers).sum() - error_ss) / slide_df
    reader_ms, error_ms = reader_ss / reader_df, error_ss / error_df
    # The readings of a slide and of a reader, as they enter the expected mean squares.
    k, n = (total - readers) / slide_df, (total - slides) / reader_df
    if total < read.size and error_ms > 1e-9:
        of_slides, of_readers, error_ms = _reml_variances(read, values)
        slide_ms, reader_ms = error_ms + k * of_slides, error_ms + n * of_readers

    def at(slide_ms: float) -> float:
        between = (slide_ms - error_ms) / k
        everything = between + (reader_ms - error_ms) / n + error_ms
        return float(between / everything) if everything > 1e-9 else np.nan

    value = at(slide_ms)
    if not value < 1 - 1e-9:
        return Measured(value, value, value)
    odds = k * value / (n * (1 - value))
    parts = odds * reader_ms, (1 + odds * (n - 1)) * error_ms
    pooled_df = sum(parts) ** 2 / max(parts[0] ** 2 / reader_df + parts[1] ** 2 / error_df, 1e-30)
    low, high = (at(slide_ms / stats.f.ppf(tail, slide_df, pooled_df)) for tail in (0.975, 0.025))
    return Measured(value, low, high)


def _reml_variances(read: Values, values: Values) -> tuple[float, float, float]:
    """Of slides, readers and error. Slides are absorbed, so each step costs little."""
    (slides, readers), error_df = read.shape, read.sum() - 1
    counts, sums = np.column_stack([read.sum(1), read]), values.sum(1)
    crossed = np.diag(counts.sum(0))
    crossed[0] = crossed[:, 0] = counts.sum(0)

    def fit(log_ratios: Values) -> tuple[float, float]:
        """The deviance, and the error's variance."""
        per_slide = counts[:, 0] + np.exp(-log_ratios[0])
        penalty = np.diag([0, *[np.exp(-log_ratios[1])] * readers])
        system = crossed + penalty - counts.T @ (counts / per_slide[:, None])
        side = np.array([sums.sum(), *values.sum(0)]) - counts.T @ (sums / per_slide)
        rest = (
            np.square(values).sum()
            - sums @ (sums / per_slide)
            - side @ np.linalg.solve(system, side)
        )
        spread = (
            np.log(per_slide).sum() + np.linalg.slogdet(system)[1] + log_ratios @ (slides, readers)
        )
        return error_df * np.log(rest) + spread, rest / error_df

    best = optimize.minimize(
        lambda at: fit(at)[0], [0.5, -0.5], method="Nelder-Mead", bounds=[(-12, 12)] * 2
    ).x
    error = fit(best)[1]
    return error * np.exp(best[0]), error * np.exp(best[1]), error


def kappa(percents: Values, cutoff_percent: float) -> Measured:
    """Cohen's for two readers and Fleiss's for more, over slides with at least two readings."""
    percents = percents[(~np.isnan(percents)).sum(1) > 1]
    if not len(percents):
        return UNDEFINED
    slides = list(map(str, range(len(percents))))
    if percents.shape[1] == 2:
        cohen = partial(metrics.cohen_kappa, cutoff_percent=cutoff_percent)
        return metrics.measure(cohen, percents[:, 0], percents[:, 1], slides)
    read = (~np.isnan(percents)).sum(1)
    return metrics.measure(
        metrics.fleiss_kappa, is_high(percents, cutoff_percent).sum(1), read, slides
    )
