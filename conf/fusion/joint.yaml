joint: true  # the branches and the fusion in one stage
