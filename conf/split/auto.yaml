by: auto  # time where there are dates, otherwise random
val: 0.1
test: 0.2
least_test: 30  # videos; with fewer, the model is cross-validated, and then fitted on every row
