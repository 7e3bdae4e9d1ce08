# Needs the extra wandb. With offline: false, it sends the curves and settings to Weights & Biases.
_target_: pytorch_lightning.loggers.WandbLogger
project: popnet
save_dir: .
offline: true
