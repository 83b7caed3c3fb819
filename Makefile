# Every target builds what it needs in .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo study check test lowest newest lint docs test-site lessons grade notebooks tutorials benchmark gpu-check clean

demo: .venv/has-base
	$(BIN)/minstats train shapes --out runs/demo --overwrite

study: .venv/has-formats
	mkdir -p runs/study
	cd runs/study && ../../$(BIN)/python ../../examples/make_studies.py
	$(BIN)/minstats train runs/study/molecules --labels runs/study/energies.csv --out runs/study/model --overwrite

check: .venv/has-testing
	$(BIN)/minstats check

# Two test processes of one thread each use two cores better than one process of two.
test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -rfEs -n auto --maxprocesses 4 -m "not lessons"

# The tests that call our dependencies, on the lowest versions that pyproject.toml allows. pip cannot choose those.
# The docstrings' examples call every public name. What is left out tests our own reasoning: how well training chooses
# and learns, the checks' verdicts, the GPU's stand-in and the course.
LOWEST := tests/core tests/fast tests/transforms tests/training tests/data tests/storage tests/cli tests/test_docstrings.py \
	tests/estimators/test_estimators.py tests/theory/test_kit.py
lowest: .venv/has-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --compile-bytecode --editable ".[test-suite]"
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest -rfEs -n auto --maxprocesses 4 $(LOWEST)

# The tests and the lessons, on the newest Python with the newest version of every dependency.
# The slowest tests of our own reasoning are left out: how well training chooses and learns, and the checks' false alarms.
NEWEST := --ignore tests/estimators/test_choices.py --ignore tests/estimators/test_defaults.py \
	--ignore tests/theory/test_no_false_alarms.py
# These are hard to build, and get their wheels some time after a new Python. Until then, their tests are skipped.
LATE_WHEELS := h5py lazrs
newest: .venv/has-dev
	@command -v micromamba >/dev/null || { echo "make newest needs micromamba on your PATH, to install Python." >&2; exit 1; }
	rm -rf .venv-newest
	micromamba create --quiet --yes --prefix ./.venv-newest --override-channels --channel conda-forge python
	printf '%s\n' $(LATE_WHEELS) | $(BIN)/uv pip install --quiet --python .venv-newest --excludes - --compile-bytecode --editable ".[test-suite,tutorials]"
	for name in $(LATE_WHEELS); do $(BIN)/uv pip install --quiet --python .venv-newest --only-binary :all: $$name || echo "Going on without $$name."; done
	.venv-newest/bin/python --version
	OMP_NUM_THREADS=1 .venv-newest/bin/pytest -rfEs -n auto --maxprocesses 4 $(NEWEST)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A warning, such as a broken link, fails the build. It starts afresh, since Sphinx warns only of the pages that it reads.
docs: .venv/has-docs
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/sphinx --doctree-dir build/doctrees . build/site
	@echo "Open build/site/index.html"

# These drive the Chromium on your PATH. With none they are skipped, or fail if CI is set.
test-site: docs .venv/has-site-tests
	$(BIN)/pytest -rfEs tests/site

lessons: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -rfEs -n auto --maxprocesses 4 -m lessons

grade: .venv/has-tutorials
	@$(BIN)/python -m tutorials.grade --exit-zero $(FOLDER)

notebooks: .venv/has-tutorials
	$(BIN)/python -m tutorials.build

tutorials: .venv/has-jupyter
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/tutorials/lessons/00_learning.ipynb

benchmark: .venv/has-benchmarks
	$(BIN)/python -m benchmarks.speed

# For CUDA 13: make gpu-check CUDA=cuda13. Two builds of CuPy cannot share an environment, so each has its own.
# PyTorch, for the timing, needs CUDA 13's libraries.
CUDA ?= cuda12
gpu-check:
	$(PYTHON) -m venv .venv-$(CUDA)
	.venv-$(CUDA)/bin/pip install --quiet --editable ".[$(CUDA:cuda13=cuda13,benchmarks)]"
	.venv-$(CUDA)/bin/python -m benchmarks.gpu_check

clean:
	rm -rf .venv .venv-* build dist docs/reference

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
