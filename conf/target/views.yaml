# Raw views.
measure: views
divisor: none
column: null
quantile: 0.5
threshold: null
