# Views per follower; the channel's usual, or raw views, where the table lacks followers.
measure: views
divisor: auto
column: null
quantile: 0.5
threshold: null
