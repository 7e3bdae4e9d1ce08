by: auto  # time where there are dates, otherwise random
val: 0.1
test: 0.2
