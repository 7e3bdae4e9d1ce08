_target_: popnet.nets.pooling.MeanPool
