# Any model of timm: backbone=timm backbone.name=NAME
name: resnet18.a1_in1k
revision: null  # the commit that popnet pins, or else the newest
pretrained: true
