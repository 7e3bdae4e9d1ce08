name: resnet50.tv_in1k
revision: null
pretrained: true
