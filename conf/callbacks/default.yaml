# Each stage gets its own. Add one with +callbacks.NAME._target_=..., or drop one with callbacks.NAME=null.
weight_averaging:
  _target_: popnet.training.callbacks.RunningAverage
  steps: 100
early_stopping:
  _target_: popnet.training.callbacks.DiminishingReturns  # takes all that Lightning's EarlyStopping takes
  monitor: val_loss
  patience: ${trainer.patience}
  min_delta: 0.0001
  share: 0.1
  from_rows: 10000
  check_on_train_epoch_end: false
