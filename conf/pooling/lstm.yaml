_target_: popnet.nets.pooling.LstmPool
