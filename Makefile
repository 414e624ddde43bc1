# Environments are built on first use, under .envs/.
PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

FRAMEWORKS := .envs/frameworks
DETECTRON2 := .envs/detectron2
PIP := .envs/pip
DEMO := .envs/demo
PROGRAMS := .envs/programs
# Without conda there are no frameworks and no programs, and pytest names the tests that it skips.
DEV := $(if $(CONDA),$(FRAMEWORKS),$(PIP))
WITH_PROGRAMS := $(if $(CONDA),$(PROGRAMS)/ready)
export PATH := $(PATH):$(CURDIR)/$(PROGRAMS)/bin
# These are installed without their dependencies, which would replace torch or OpenCV.
TRACKERS := 'supervision==0.26.*' defusedxml trackeval
FRAMEWORK_EXTRAS := sahi mmyolo prettytable wcwidth mmdeploy aenum multiprocess dill
PYTEST := -m pytest -n auto --maxprocesses 4 --dist loadfile

# No one environment can hold every host, so each runs the tests of the hosts that it has.
FRAMEWORK_TESTS := mmdet detectron2 test_both_frameworks.py
PIP_TESTS := ultralytics transformers onnx/test_ultralytics_exports.py

.PHONY: demo test test-frameworks test-pip test-detectron2 lint docs conformance gpu benchmarks faces

demo: $(DEMO)/ready
	$(DEMO)/bin/stable-nms demo --overwrite

test: test-pip $(if $(CONDA),test-frameworks test-detectron2)

# The newest torch and NumPy, with no framework.
test-pip: $(PIP)/ready $(WITH_PROGRAMS)
	$(PIP)/bin/python $(PYTEST) $(if $(CONDA),$(FRAMEWORK_TESTS:%=--ignore tests/adapters/%))

# Both frameworks, on an old torch and NumPy. The slow tests need neither, and have run above.
test-frameworks: $(FRAMEWORKS)/ready $(PROGRAMS)/ready
	$(FRAMEWORKS)/bin/python $(PYTEST) -m 'not slow' $(PIP_TESTS:%=--ignore tests/adapters/%)

test-detectron2: $(DETECTRON2)/ready
	$(DETECTRON2)/bin/python $(PYTEST) tests/adapters/detectron2

lint: $(DEV)/ready
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

docs: $(PIP)/ready
	$(PIP)/bin/mkdocs build

# Checks every family of both frameworks' configs, and writes the docs' tables of models.
conformance: $(FRAMEWORKS)/ready
	$(FRAMEWORKS)/bin/python tools/mmdet_conformance.py
	$(FRAMEWORKS)/bin/python tools/detectron2_conformance.py

gpu: $(PIP)/ready
	$(PIP)/bin/python -m pytest -m gpu
	$(PIP)/bin/python tools/benchmarks/gpu.py

# The first two lines of scripts measure accuracy. The others measure time, and need a quiet machine.
benchmarks: $(FRAMEWORKS)/ready $(PIP)/ready $(PROGRAMS)/ready
	$(FRAMEWORKS)/bin/pip install -q --no-deps -r tools/benchmarks/peers.txt
	$(PIP)/bin/pip install -q --no-deps deface imageio-ffmpeg trackers pydeprecate
	$(call benchmark,$(PIP),video video_search verdict still_objects identities keypoints masks tracking)
	$(call benchmark,$(FRAMEWORKS),stills)
	$(call benchmark,$(FRAMEWORKS),nms scaling startup models grid measures)
	$(call benchmark,$(PIP),stabilizer yolo score run first_run skipping blur commands archive stream)

# Trains the small Faster R-CNN, and converts it for the other hosts. Run it again to resume.
faces: $(FRAMEWORKS)/ready
	$(FRAMEWORKS)/bin/python tools/prepare_faces.py "$${STABLE_NMS_DATA:-data}/widerface"
	$(FRAMEWORKS)/bin/python $(FRAMEWORKS)/lib/python3.10/site-packages/mmdet/.mim/tools/train.py \
		configs/mmdet/faster-rcnn_r18_faces.py --work-dir work_dirs/faces --resume
	$(FRAMEWORKS)/bin/python tools/convert_faces.py work_dirs/faces/iter_5000.pth

# $(call benchmark,environment,scripts)
benchmark = for name in $(2); do echo "== $$name"; $(1)/bin/python tools/benchmarks/$$name.py || exit 1; done

# $(call conda_env,folder,file)
conda_env = test -n "$(CONDA)" || { echo "this needs micromamba, mamba or conda"; exit 1; }; \
	rm -rf $(1) && $(CONDA) env create -y -q -p "$(CURDIR)/$(1)" -f $(2)

$(FRAMEWORKS)/ready: environment.yml setup.cfg
	$(call conda_env,$(@D),$<)
	$(@D)/bin/pip install -q 'numpy<2' -e '.[test]' fire shapely
	$(@D)/bin/pip install -q --no-deps $(FRAMEWORK_EXTRAS) $(TRACKERS)
	touch $@

$(PROGRAMS)/ready: tools/programs.yml
	$(call conda_env,$(@D),$<)
	touch $@

$(DETECTRON2)/ready: .ci/detectron2.yml setup.cfg
	$(call conda_env,$(@D),$<)
	$(@D)/bin/pip install -q -e '.[video,opencv]' hypothesis pytest pytest-xdist
	touch $@

$(PIP)/ready: setup.cfg
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e '.[test,docs]' playwright transformers timm lap polars psutil requests
	$(@D)/bin/pip install -q --no-deps ultralytics $(TRACKERS)
	touch $@

$(DEMO)/ready: tools/demo.yml setup.cfg
	$(if $(CONDA),$(call conda_env,$(@D),$<),$(PYTHON) -m venv $(@D))
	$(@D)/bin/pip install -q --no-compile -e '.[demo,opencv]'
	touch $@
