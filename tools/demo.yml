# The environment of `make demo`. conda-forge's torch for the CPU spares several GB of CUDA libraries.
name: stable-nms-demo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=*=cpu_generic*
  - torchvision
  - pip
