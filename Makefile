PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install demo test quick lowest benchmark template network reference

install: .venv/.plain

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

# The tests at the lowest version of each package that pyproject.toml allows. An older typer lays its help out otherwise.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	grep -oE '"[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' > .venv-lowest/constraints.txt
	.venv-lowest/bin/python -m pip install --quiet --constraint .venv-lowest/constraints.txt --editable '.[test]'
	.venv-lowest/bin/pytest --numprocesses 2 --dist worksteal -k 'not the_reference_is_current'

benchmark: .venv/.benchmark
	$(BIN)/python tests/benchmarks/speed.py

# Builds a rig from core/pinna/anatomy, and stores it under its digest beside the released ones.
template: .venv/.template
	$(BIN)/python -m pinna.anatomy

# Retrains the shipped network: about half an hour on one core. It must follow every change of the template.
network: .venv/.plain
	$(BIN)/pinna train --arch cascade --vary all --mixed --jitter 1 --distance-error 0.12 --depth-noise 0.5 --holes 0.3 \
		--epochs 40 --learning-rate 0.007 -o core/pinna/learning/shipped.h5 --force </dev/null

reference: .venv/.plain
	$(BIN)/python -m pinna_cli.reference > docs/commands.md
	$(BIN)/python -m pinna_cli.library_page > docs/library.md

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# A stamp for each extra in pyproject.toml, and .plain for none.
.venv/.%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter plain,$*),,[$*])'
	touch $@
