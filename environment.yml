# The development environment: the only set of versions found that holds both frameworks.
name: stable-nms
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - pytorch=2.1.*=cpu*
  - torchvision
  - mmcv=2.1.0
  - mmdet=3.3.0
  - mmengine
  - detectron2=0.6=cpu*
  - pycocotools
  - numpy<2  # torch 2.1 was built against NumPy 1
  - setuptools<81  # both frameworks import pkg_resources
  - pip
