# `make test-detectron2` runs the panoptic adapter through real detectron2, which only conda-forge ships built.
# It needs micromamba, mamba or conda (CONDA=...), and about 3 GB of disk.

CONDA ?= micromamba
DETECTRON2 ?= .venv/detectron2

.PHONY: test-detectron2

test-detectron2: $(DETECTRON2)/.ready
	PYTHONPATH="$(CURDIR)" $(DETECTRON2)/bin/python -m pytest test/change/test_detectron2.py

$(DETECTRON2)/.ready: mk/detectron2.mk | $(DETECTRON2)/bin/python
	$(DETECTRON2)/bin/python -m pip install --quiet pytest hypothesis \
	    huggingface-hub numba opencv-python-headless safetensors scipy threadpoolctl
	@# Without this, a broken install would only skip the tests.
	$(DETECTRON2)/bin/python -c 'import detectron2.modeling'
	touch $@

$(DETECTRON2)/bin/python:
	$(CONDA) create --yes --quiet --prefix "$(abspath $(DETECTRON2))" --channel conda-forge 'detectron2=0.6=cpu*' pip
