kind: glove
repository: stanfordnlp/glove
revision: null
file: glove.6B.zip/glove.6B.300d.txt
path: null  # a text file of vectors, in GloVe's or fastText's format
max_tokens: 48
