# Views against the median of the channel's previous videos.
measure: views
divisor: usual
column: null
quantile: 0.5
threshold: null
