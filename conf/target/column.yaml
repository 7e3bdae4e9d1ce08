# Any numeric column, such as retention: target=column target.column=NAME.
measure: column
divisor: none
column: null
quantile: 0.5
threshold: null
