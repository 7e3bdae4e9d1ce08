baseline: true
precedent: [ngrams, vectors, similar, context]
outcome_weight: 1.0
width: 64
word_width: 96  # wider subword or GloVe vectors are projected to this, and the LSTM's two directions then share `width`
dropout: 0.3
input_dropout: 0.15
