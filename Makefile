PYTHON ?= python$(shell cat .python-version)
# Blender builds its module for this version alone.
BLENDER_PYTHON ?= python3.13
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install blender demo test quick benchmark template network restorer reference

install: .venv/.plain

blender: .venv/blender/.installed

demo: .venv/.plain
	rm -rf demo
	bash samples/demo.sh demo

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest --numprocesses 2 --dist worksteal

quick: .venv/.test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow'

benchmark: .venv/.benchmark
	$(BIN)/python tests/benchmarks/speed.py

# Builds a rig from core/pinna/anatomy, and stores it under its digest beside the released ones.
template: .venv/.template
	$(BIN)/python -m pinna.anatomy

# Retrains the shipped network: about half an hour on one core. It must follow every change of the template.
network: .venv/.plain
	$(BIN)/pinna train --arch cascade --vary all --mixed --jitter 1 --distance-error 0.12 --depth-noise 0.5 --holes 0.3 \
		--epochs 40 --learning-rate 0.007 -o core/pinna/learning/shipped.h5 --force </dev/null

# Learns the restoration anew from the folder HUTUBS, without the mannequin FABIAN. It must follow every change of the
# template, too.
restorer: .venv/.plain
	$(BIN)/python -m pinna.calibration $(HUTUBS) calibration pp96
	cp calibration/all.h5 core/pinna/restoration/shipped.h5

reference: .venv/.plain
	$(BIN)/python -m pinna_cli.reference > docs/commands.md
	$(BIN)/python -m pinna_cli.library_page > docs/library.md

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/blender/.installed: | .venv/pyvenv.cfg
	$(BLENDER_PYTHON) -m venv .venv/blender
	.venv/blender/bin/python -m pip install --quiet 'bpy>=5.3'
	touch $@

# A stamp for each extra in pyproject.toml, and .plain for none.
.venv/.%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter plain,$*),,[$*])'
	$(if $(filter test template,$*),$(BIN)/python -m pip install --quiet --no-deps 'gpytoolbox>=0.3.8')
	touch $@
