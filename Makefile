# Needs only make and Python 3.11 or later. Everything it installs stays in .venv and .tools.
UV_VERSION := 0.13.15
UV := $(shell command -v uv || echo .tools/uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python .venv --constraints constraints.txt --editable
# Each worker gets whole stretches of tests, so that a module's fixture is seldom made twice.
PYTEST := .venv/bin/pytest --quiet --maxprocesses 4 --dist worksteal
# The rules, the fold, the formats, the store, and runs from a request in Slack to its result. Keep these folders fast.
QUICK := tests/agent/core tests/agent/runtime \
	$(filter-out %_properties.py,$(wildcard tests/agent/test_*.py tests/store/test_*.py tests/handlers/test_*.py))

# Many images set this. Every process that the tests start would then compile all of its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint chaos bench interop wheel pins

demo: .venv/.runtime
	@.venv/bin/signoff demo $(if $(FILE),"$(FILE:~/%=$(HOME)/%)")

quick: .venv/.development
	$(PYTEST) --numprocesses auto $(QUICK) $(ARGS)

# One worker more than cores, since some tests spend their time waiting for a lease or a failover.
test: .venv/.development
	$(PYTEST) --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) $(ARGS)

lint: .venv/.development
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	@mkdir -p .tools/types && ln -sfn ../.. .tools/types/signoff
	PYTHONPATH=.tools/types .venv/bin/lint-imports --no-cache --no-logo
	PYTHONPATH=.tools/types .venv/bin/python .ci/cycles.py
	.venv/bin/basedpyright

chaos: .venv/.development
	.venv/bin/python -m dev.chaos $(ARGS)

bench: .venv/.development
	PATH="$(abspath $(dir $(UV))):$$PATH" .venv/bin/python -m dev.benchmarks $(ARGS)

interop: .venv/.development
	PATH="$(abspath $(dir $(UV))):$$PATH" .venv/bin/python -m dev.interop

wheel: | $(UV)
	rm -rf build dist
	$(UV) build --quiet --wheel

# ARGS=--upgrade moves every pin to its newest version.
pins: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --all-extras --group dev --no-annotate \
		--custom-compile-command "make pins" --output-file constraints.txt pyproject.toml $(ARGS)

.venv/.runtime: pyproject.toml constraints.txt | .venv
	@echo "Installing Signoff into .venv"
	@$(INSTALL) .
	@touch $@

.venv/.development: pyproject.toml constraints.txt | .venv
	$(INSTALL) '.[mcp,pydantic-ai,strands]' --group dev
	@touch $@

.venv: | $(UV)
	@$(UV) venv --quiet

# Some systems have pip but no venv, and some the reverse.
.tools/uv/bin/uv:
	@echo "Installing uv into .tools"
	@python3 -m pip install --quiet --target .tools/uv uv==$(UV_VERSION) || \
		{ python3 -m venv --clear .tools/uv && .tools/uv/bin/pip install --quiet uv==$(UV_VERSION); }
