baseline: true
precedent: [ngrams, vectors, similar, context]
outcome_weight: 1.0
width: 64
dropout: 0.3
input_dropout: 0.15
