baseline: false
precedent: []
outcome_weight: 0.0
width: 64
word_width: null
dropout: 0.3
input_dropout: 0.15
