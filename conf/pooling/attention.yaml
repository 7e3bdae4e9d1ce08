_target_: popnet.nets.pooling.AttentionPool
