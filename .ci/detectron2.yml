# Detectron2 on a recent torch, with NumPy 2.
name: stable-nms-detectron2
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.10.*=cpu*
  - torchvision=0.25
  - detectron2=0.6=cpu*
  - setuptools<81  # Detectron2 imports pkg_resources
  - pip
