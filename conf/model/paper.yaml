baseline: false
precedent: []
outcome_weight: 0.0
width: 64
dropout: 0.3
input_dropout: 0.15
