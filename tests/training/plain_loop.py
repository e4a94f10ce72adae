"""The paper's training as one would first write it: the reference for the fast one."""

import copy

import torch
from sklearn.metrics import roc_auc_score

from napari_weakstil.model.heads import HEADS


def plain_fit(training, validation, step_rule, protocol):
    """Return the best epoch, its validation AUC and its head. It draws as `fit_heads` does."""
    generator = torch.Generator().manual_seed(protocol.seed)

    def layer(inputs, outputs):
        drawn = (2 * torch.rand(outputs, inputs + 1, generator=generator) - 1) / inputs**0.5
        made = torch.nn.Linear(inputs, outputs)
        made.load_state_dict({"weight": drawn[:, 1:], "bias": drawn[:, 0]})
        return made

    def predict(tiles):
        scores, weights = head(tiles)
        return (scores * weights).sum() / weights.sum()

    head = HEADS[protocol.head](training[0].features.shape[-1], layer)
    optimizer = torch.optim.Adam(
        head.parameters(), step_rule.learning_rate, weight_decay=step_rule.l2
    )
    reference, epochs = torch.tensor([bag.stil_percent for bag in validation]), []
    for epoch in range(1, protocol.epochs + 1):
        for index in torch.randperm(len(training), generator=generator).tolist():
            tiles = training[index].features[:, 0]
            if protocol.sampled_tiles:
                tiles = tiles[
                    torch.randperm(len(tiles), generator=generator)[: protocol.sampled_tiles]
                ]
            optimizer.zero_grad()
            (predict(tiles) - training[index].stil_percent / 100).square().backward()
            optimizer.step()
        with torch.no_grad():
            predicted = 100 * torch.stack([predict(bag.features[:, 0]) for bag in validation])
        auc = round(roc_auc_score(reference > 20, predicted), 9)
        epochs.append((auc, -(predicted - reference).square().mean(), epoch, copy.deepcopy(head)))
    auc, _, epoch, best = max(epochs, key=lambda each: each[:2])
    return epoch, auc, best
