# Attention over the regions of each picture, and then over time.
_target_: popnet.nets.pooling.AttentionPool
regions: 3  # a side
