accelerator: auto  # a CUDA GPU if there is one
precision: auto  # mixed on a GPU, 32-true on a CPU
distributed: false
max_epochs: 40
patience: 3
batch_size: 256  # at most: an epoch has at least 32 steps, where the rows allow
learning_rate: 0.005
weight_decay: 0.05
