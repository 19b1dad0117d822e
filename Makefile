# MXNet needs Python 3.10 to 3.12.
PYTHON ?= $(shell for name in python3 python3.12 python3.11 python3.10; do \
	$$name -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
CPU_BUILD := .venv/.installed
CUDA_BUILD := .venv/mxnet-cuda
INSTALLED := $(CPU_BUILD) $(if $(GPU),$(CUDA_BUILD)/.installed)

ifneq ($(filter-out cu117,$(GPU)),)
$(error GPU=$(GPU) is not known. The CUDA build is GPU=cu117)
endif

.PHONY: train test lint venv

train: $(INSTALLED)
	$(BIN)/python train.py $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

venv: $(INSTALLED)

$(CPU_BUILD): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "No Python 3.10 to 3.12 found: run make PYTHON=/path/to/python"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

# The two builds of MXNet share their file names. So the CUDA build gets a folder of its own, which pip never writes to
# again, and a .pth file puts that first. MXNet's library looks beside itself for NVIDIA's.
# cuDNN opens NVRTC by a name that the wheel lacks.
$(CUDA_BUILD)/.installed: requirements-cu117.txt | $(CPU_BUILD)
	rm -rf $(CUDA_BUILD)
	$(BIN)/python -m pip install --quiet --no-deps --target $(CUDA_BUILD) --requirement $<
	cd $(CUDA_BUILD)/mxnet && ln -s ../nvidia/*/lib/*.so* . && ln -s libnvrtc.so.11.2 libnvrtc.so
	echo 'import os, sys; sys.path.insert(0, os.path.join(sys.prefix, "$(notdir $(CUDA_BUILD))"))' \
		> "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/mxnet-cuda.pth"
	touch $@
