by: random
val: 0.1
test: 0.2
