"""Five folds at the paper's size, and the grid search against a plain loop over its settings."""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch

from napari_weakstil.model.spec import HeadKind
from napari_weakstil.training import fit_head
from napari_weakstil.training.experiment import run_experiment
from napari_weakstil.training.folds import bags_of, stratified_folds
from tests.benchmarks.common import timed
from tests.training.plain_loop import plain_fit
from tests.training.planted import planted_bags


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--head", type=HeadKind, default=HeadKind.LINEAR)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--grid-epochs", type=int, default=5, help="of one fold, both ways")
    options = parser.parse_args()
    bags = planted_bags(286, 1500, 512)
    folds, protocol = stratified_folds(bags, 0), fit_head.Protocol(options.head, options.epochs)
    with timed("Five folds and the final head"):
        experiment = run_experiment(bags, folds, [fit_head.IN_DOMAIN_STEP_RULE], protocol)
    print(experiment.out_of_fold("Planted head").summary)

    parts = bags_of(folds[0].training, bags), bags_of(folds[0].validation, bags)
    protocol = fit_head.Protocol(options.head, options.grid_epochs, fit_head.GRID_SAMPLED_TILES)
    # Each way gets one core, as a fold does.
    torch.set_num_threads(1)
    started_at = time.perf_counter()
    fits = fit_head.fit_heads(*parts, fit_head.GRID, protocol)
    fitted_at = time.perf_counter()
    plain = [plain_fit(*parts, step_rule, protocol) for step_rule in fit_head.GRID]
    seconds = fitted_at - started_at
    print(f"Grid: {seconds:.1f} s, {(time.perf_counter() - fitted_at) / seconds:.1f} × the loop")
    # High rates amplify rounding, so the loop is also compared with itself, nudged.
    nudged = [replace(each, learning_rate=each.learning_rate * 1.000001) for each in fit_head.GRID]
    again = [plain_fit(*parts, step_rule, protocol)[2] for step_rule in nudged]
    gaps = [
        (abs(fit.auc - auc), _gap(parts[1], fit.head, head), _gap(parts[1], other, head))
        for fit, (_, auc, head), other in zip(fits, plain, again, strict=True)
    ]
    for rate, rows in zip(fit_head.GRID_LEARNING_RATES, np.reshape(gaps, (8, 6, 3)), strict=True):
        auc, points, own_points = rows.max(0)
        print(f"Rate {rate:g}: AUC within {auc:.4f}, slides within {points:.4f} points", end="; ")
        print(f"the nudged loop within {own_points:.4f} points")


def _gap(bags, first, second):
    return max(abs(bag.predicted_percent(first) - bag.predicted_percent(second)) for bag in bags)


if __name__ == "__main__":
    main()
