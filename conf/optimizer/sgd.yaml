_target_: torch.optim.SGD
lr: ${trainer.learning_rate}
momentum: 0.9
weight_decay: 0.0001
