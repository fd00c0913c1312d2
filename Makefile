# make demo    a real Airflow, the bot and a Slack sandbox; REAL_SLACK=1 uses the workspace in .env instead
# make test    every check; AIRFLOW_VERSION=3.1.8 picks another Airflow, PYTEST_ARGS="-k form" narrows the tests
# make bench   the benchmarks; BENCH_ARGS is passed on

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo test lint pytest with-airflow without-airflow bench validators

demo: .venv/demo.installed
	@$(BIN)/hitl-slack demo $(if $(filter 1 true yes,$(REAL_SLACK)),--real-slack)

# The two halves take a core each. Chosen tests run in one process, as either half could be empty.
test: lint
	@$(MAKE) --no-print-directory $(if $(PYTEST_ARGS),pytest,--jobs=2 --keep-going with-airflow without-airflow)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: .venv/dev.installed
	$(BIN)/pytest $(PYTEST_ARGS)

with-airflow: .venv/dev.installed
	$(BIN)/pytest -m airflow

without-airflow: .venv/dev.installed
	@$(BIN)/pytest -m "not airflow" -p no:cacheprovider >.venv/without-airflow.log 2>&1; \
	status=$$?; cat .venv/without-airflow.log; exit $$status

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

# Without these, the tests of the Dockerfile and the Helm chart are skipped. The chart's also need helm.
validators: .venv/validators.installed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: name one with PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/demo.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[demo]'
	@touch $@

.venv/dev.installed .venv/validators.installed: .venv/%.installed: .venv/demo.installed
	$(INSTALL) --group $*
	@touch $@
