# Halves the rate after an epoch that does not lower the validation loss.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 0
