# Random weights, which see little but colour and texture. For trying a set-up quickly, and offline.
name: test_resnet
revision: null
pretrained: false
