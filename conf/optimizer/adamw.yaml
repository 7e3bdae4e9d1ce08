_target_: torch.optim.AdamW
lr: ${trainer.learning_rate}
weight_decay: ${trainer.weight_decay}
fused: true
