# Click rate against the other arms of the same A/B test.
measure: clicks
divisor: test
column: null
quantile: 0.5
threshold: null
