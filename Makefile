PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal
SERVERS ?= .venv/servers
VLLM ?= .venv/vllm
SERVER_TESTS := $(addprefix tests/runtime/llm/, test_model_conformance.py test_real_servers.py)
# The tests of each skip without it.
OPTIONAL_EXTRAS := hf message embeddings
# What depends most on clang's version.
TOOLCHAIN_TESTS := $(addprefix tests/runtime/, \
	callgraph/test_callgraph.py \
	library/test_declarations.py \
	debug/test_gdb.py::test_a_function_on_one_line_is_read_before_its_first_statement \
	debug/test_gdb.py::test_a_method_is_found_by_name_or_by_line \
	build/test_builds.py::test_a_regression_is_found_however_the_project_builds[cmake] \
	build/test_builds.py::test_a_regression_is_found_however_the_project_builds[shared-library] \
	build/test_builds.py::test_a_fuzzing_harness_gets_a_main \
	execute/test_fast_path.py::test_forks_agree_with_fresh_processes_and_with_gcov[0] \
	execute/test_verdicts.py::test_a_line_behind_an_exit_or_a_crash_is_not_reached \
	execute/test_verdicts.py::test_an_old_failure_that_moved_down_the_file_is_pre_existing \
	execute/test_verdicts.py::test_other_sanitizers_find_their_kinds \
	execute/test_observing.py::test_a_crash_is_seen_whatever_handles_it_and_a_recovery_is_none \
	execute/test_observing.py::test_addresses_and_moved_lines_are_no_difference_and_other_numbers_are \
	build/test_line_credit.py \
	build/test_lineage.py::test_a_unit_is_compiled_again_just_when_what_it_reads_has_changed \
	fuzz/test_afl.py::test_comparison_logging_finds_a_magic_number)

# Many containers set it, and then each of the tests' processes compiles linehound anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: extras-one-by-one install demo test test-second-clang test-servers test-vllm lint lock

install: .venv/installed

demo: install
	$(BIN)/linehound demo

test: .venv/installed-for-tests
	$(PYTEST) $(ARGS)
	$(if $(ARGS),,@$(MAKE) --no-print-directory test-second-clang)

test-second-clang: .venv/installed-for-tests
	@version=$$(scripts/system-packages --second-clang); \
	if [ -z "$$version" ]; then echo "apt offers no second clang to test with."; exit; fi; \
	echo "Testing with clang $$version"; \
	set -f; LINEHOUND_CLANG=$$version $(PYTEST) $(TOOLCHAIN_TESTS)

# scripts/real-servers says what this installs and starts.
test-servers: .venv/installed-for-tests
	scripts/real-servers $(SERVERS) $(BIN)/pytest -m server $(SERVER_TESTS) $(ARGS)

# scripts/build-vllm says what this builds.
test-vllm: .venv/test-tools
	PYTHON=$(PYTHON) scripts/build-vllm $(VLLM)
	scripts/real-servers --vllm $(VLLM) $(VLLM)/venv/bin/pytest -k vllm $(SERVER_TESTS) \
		tests/runtime/llm/test_vllm.py $(ARGS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict linehound
	$(BIN)/lint-imports

# Pins what .venv holds. Local builds such as torch's +cpu are pinned by their release.
# Run it on the oldest Python, with all extras, so that the pins serve the newer ones too.
# vLLM holds back torch, transformers and numpy, and `make test-vllm` fails if the pins pass them.
lock:
	$(BIN)/pip freeze --exclude-editable | grep == | sed 's/+.*//' > constraints.txt

.venv/created: scripts/system-packages
	scripts/system-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"linehound needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	touch $@

.venv/installed: .venv/created pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

# With -j, apt and pip work side by side.
.venv/installed-for-tests: .venv/test-tools .venv/extras
	touch $@

.venv/test-tools: .venv/created
	scripts/system-packages --test
	touch $@

# Compiling all their modules would take minutes, and the tests import few of them.
# One call of pip is much quicker than several, which are only to tell what lacks a wheel.
.venv/extras: .venv/created pyproject.toml constraints.txt
	$(INSTALL) ".[$$(echo dev $(OPTIONAL_EXTRAS) | tr ' ' ,)]" --no-compile --only-binary :all: \
		>.venv/extras.log 2>&1 || $(MAKE) --no-print-directory extras-one-by-one
	touch .venv/installed $@

extras-one-by-one:
	$(INSTALL) '.[dev]' --no-compile
	@for extra in $(OPTIONAL_EXTRAS); do \
		log=.venv/$$extra.log; \
		echo "Installing the $$extra extra"; \
		$(INSTALL) ".[$$extra]" --no-compile --only-binary :all: >$$log 2>&1 && continue; \
		if grep -q Retrying $$log || ! grep -Eq 'No matching distribution|ResolutionImpossible' $$log; \
		then cat $$log >&2; exit 1; fi; \
		echo "The $$extra extra lacks a wheel for $$($(BIN)/python -V), so its tests will skip. See $$log."; \
	done
