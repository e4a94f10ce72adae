"""Tables of labels, folds and predictions, as people keep them."""
