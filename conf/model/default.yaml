baseline: true
precedent: true
outcome_weight: 1.0
width: 64
dropout: 0.3
input_dropout: 0.15
