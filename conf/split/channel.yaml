by: channel
val: 0.1
test: 0.2
least_test: 30
