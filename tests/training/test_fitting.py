from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil.errors import TableError
from napari_weakstil.model.spec import HeadKind
from napari_weakstil.training import fit_head
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.experiment import run_experiment
from napari_weakstil.training.fit_head import (
    GRID,
    IN_DOMAIN_STEP_RULE,
    Protocol,
    StepRule,
    fit_heads,
)
from napari_weakstil.training.folds import stratified_folds
from napari_weakstil.training.outputs import model_card
from tests.slide.test_tiles import DEVICES
from tests.training.plain_loop import plain_fit
from tests.training.planted import planted_bags

HEADS = [HeadKind.LINEAR, HeadKind.TWO_LAYER, HeadKind.TANH, HeadKind.GATED]


def cross_validate(bags, step_rules=(IN_DOMAIN_STEP_RULE,), **changes):
    protocol = Protocol(**{"epochs": 15} | changes)
    return run_experiment(bags, stratified_folds(bags, 0), step_rules, protocol)


@pytest.mark.parametrize("head", HEADS)
def test_cross_validation_recovers_a_planted_head(head):
    figures = cross_validate(planted_bags(80, 20, 32), head=head, epochs=8).out_of_fold("").figures
    assert figures["pearson_r"].value > 0.9


def test_shuffled_labels_give_nothing_and_the_card_says_so():
    bags = planted_bags(120, 20, 32)
    labels = np.random.default_rng(0).permutation([bag.stil_percent for bag in bags])
    experiment = cross_validate(
        [replace(b, stil_percent=y) for b, y in zip(bags, labels, strict=True)]
    )
    predictions = experiment.out_of_fold("")
    assert predictions.figures["pearson_r"].low < 0.05
    assert "no better than guessing" in model_card(experiment, predictions, None).caution


@pytest.mark.parametrize("head", HEADS)
def test_settings_side_by_side_equal_a_plain_loop_with_torchs_adam(head):
    bags, step_rules = planted_bags(36, 30, 12), [StepRule(1e-2, 5e-3), StepRule(1e-3, 1e-5)]
    protocol = Protocol(head, epochs=4, sampled_tiles=10, seed=3)
    for fit in fit_heads(bags[:20], bags[20:], step_rules, protocol):
        epoch, auc, plain = plain_fit(bags[:20], bags[20:], fit.step_rule, protocol)
        assert (fit.epoch, fit.auc) == (epoch, pytest.approx(auc))
        torch.testing.assert_close(fit.head.state_dict(), plain.state_dict(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("device", DEVICES[1:])
@pytest.mark.parametrize("head", HEADS)
def test_a_gpu_fits_each_head_as_the_cpu_does(head, device):
    bags = planted_bags(36, 30, 12)
    on_cpu, on_gpu = (
        fit_heads(bags[:20], bags[20:], GRID[:2], Protocol(head, epochs=2, device=torch.device(d)))
        for d in ("cpu", device)
    )
    for expected, found in zip(on_cpu, on_gpu, strict=True):
        torch.testing.assert_close(
            found.head.state_dict(), expected.head.state_dict(), atol=2e-3, rtol=0
        )


@pytest.mark.parametrize("head", [HeadKind.GATED, HeadKind.TWO_LAYER, HeadKind.ECTIL])
def test_a_step_keeps_every_tensor_on_the_heads_device(head, monkeypatch):
    devices = set()
    step = fit_head._Adam.step

    def watched(optimizer, loss):
        step(optimizer, loss)
        devices.add(loss.device.type)
        raise InterruptedError

    monkeypatch.setattr(fit_head._Adam, "step", watched)
    bags = planted_bags(4, 5, 8)
    with pytest.raises(InterruptedError):
        fit_head.fit_heads(
            bags, bags, fit_head.GRID[:2], Protocol(head, device=torch.device("meta"))
        )
    assert devices == {"meta"}


def test_a_folds_test_labels_reach_neither_its_head_nor_its_setting():
    bags = planted_bags(40, 10, 8)
    folds, protocol = stratified_folds(bags, 0), Protocol(epochs=3)
    spoiled = [replace(b, stil_percent=99) if b.patient in folds[0].test else b for b in bags]
    first, second = (run_experiment(each, folds, GRID, protocol) for each in (bags, spoiled))
    torch.testing.assert_close(
        first.chosen[0].head.state_dict(), second.chosen[0].head.state_dict()
    )


def test_a_fold_with_one_class_is_chosen_by_error_and_reported():
    bags = [replace(bag, stil_percent=bag.stil_percent / 6) for bag in planted_bags(40, 10, 8)]
    experiment = cross_validate(bags)
    predictions = experiment.out_of_fold("")
    assert len(experiment.notes) == 5
    assert min(fit.epoch for fit in experiment.chosen) > 1
    assert predictions.fields()["auc"] is None


@given(st.lists(st.tuples(st.integers(0, 40), st.floats(0, 100)), max_size=80), st.integers(0, 9))
def test_folds_keep_patients_whole_rotate_and_balance_strata(slides, seed):
    bags = [
        Bag(str(number), f"P{patient}", percent, None, None, stratum=str(patient % 3))
        for number, (patient, percent) in enumerate(slides)
    ]
    patients = {bag.patient for bag in bags}
    if len(patients) < 5:
        with pytest.raises(TableError, match="at least 5"):
            stratified_folds(bags, seed)
        return
    folds = stratified_folds(bags, seed)
    assert folds == stratified_folds(bags[::-1], seed)
    assert sorted(patient for fold in folds for patient in fold.test) == sorted(patients)
    for fold in folds:
        assert sorted([*fold.training, *fold.validation, *fold.test]) == sorted(patients)
    for stratum in range(3):
        sizes = [sum(int(patient[1:]) % 3 == stratum for patient in fold.test) for fold in folds]
        assert max(sizes) - min(sizes) <= 1
