joint: false  # each branch alone, then the fusion on top
