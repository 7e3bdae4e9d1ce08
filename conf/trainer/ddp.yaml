# One process for each device, started by torchrun or srun.
defaults:
  - auto
  - _self_

distributed: true
