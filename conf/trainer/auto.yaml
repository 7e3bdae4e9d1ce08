accelerator: auto  # a CUDA GPU if there is one
precision: auto  # mixed on a GPU, 32-true on a CPU
max_epochs: 40
patience: 3
batch_size: 128
learning_rate: 0.002
weight_decay: 0.05
