# Every target installs what it needs first. scripts/setup.sh says what that is.
DATA ?= ../shared/data
JOBS ?= $(shell nproc)
DEMO_MODEL := sentence-transformers/all-MiniLM-L6-v2
CXX_FILES = $(shell find bench examples src tests -name '*.cc' -o -name '*.h' -o -name '*.cu*')
# Not every mirror of Python's packages serves it. `make check-tpu` fails without it.
NO_LIBTPU := warning: libtpu could not be fetched, so the tests on the TPU compiler are SKIPPED
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(filter-out entry,$(basename $(notdir $(wildcard tests/fuzz/*.cc))))
# Packages are installed uncompiled, so without a cache every import would compile them again.
unexport PYTHONDONTWRITEBYTECODE

# Each suite leaves its results under a name, for the summary that ends a level of checks.
RESULTS := $(CURDIR)/build/results
# $(call ctest,PRESET,NAME) and $(call pytest,ENVIRONMENT,NAME). A spare worker uses others' waits.
ctest = ctest --preset $1 --parallel $(JOBS) --output-junit $(RESULTS)/$2.xml
pytest = .deps/$1/bin/pytest -n $$(($(JOBS) + 1)) --junitxml $(RESULTS)/$2.xml
summary = python3 scripts/summary.py $(patsubst %,$(RESULTS)/%.xml,$1)

# A pass through the real program: each task, a resume, and the programs for a TPU.
QUICK := tests/tpu/test_operations.py $(addprefix tests/program/test_,train.py tasks.py qa.py \
  predict.py inspect.py resume.py::test_a_stopped_run_resumes_with_other_paths_and_times)

.PHONY: build build-tests demo check test check-all wheel check-install check-manual pictures \
  check-tpu check-device \
  check-kills check-guards check-threads soak parity parity-small lint format build-sanitize \
  build-sanitize-short sanitize sanitize-short fuzz bench bench-latency bench-folds bench-module \
  bench-defaults bench-recipes bench-recipe-costs gpu-kit bench-gpu clean
.NOTPARALLEL:

build:
	@scripts/setup.sh build
	@cmake --preset release --log-level=WARNING >/dev/null
	cmake --build --preset release --target octavo

build-tests: build
	@scripts/setup.sh test
	cmake --build --preset release

demo: build
	build/octavo train --model $(DEMO_MODEL) --train examples/support/train.csv \
	  --valid examples/support/valid.csv --out build/demo --overwrite >/dev/null
	build/octavo evaluate --model build/demo/model --data examples/support/valid.csv
	build/octavo predict --model build/demo/model --data examples/support/new.csv --out build/demo.csv
	@cut -d, -f1 build/demo.csv | paste - examples/support/new.csv | expand -t 12

# ---- The levels, which CONTRIBUTING.md describes. .ci/run is the one between `check` and `check-all`.

check: build-tests
	@scripts/setup.sh lint
	scripts/lint.sh --changed
	$(call ctest,release,unit)
	$(call pytest,test,quick) --dist loadfile $(QUICK)
	@$(call summary,unit quick) --left \
	  "the other tests of the program, Python, the wheel, the manual, parity and sanitizers. .ci/run has them"

test: build-tests
	@scripts/setup.sh front gpu
	@scripts/setup.sh tpu || echo "$(NO_LIBTPU)" >&2
	$(call ctest,release,unit)
	$(call pytest,test,program) --dist loadfile $(SLOW) tests/program tests/tpu tests/gpu
	$(call pytest,front,python) tests/front
	@$(call summary,unit program python)

# What CI does not run comes early, since it is the likeliest to have broken unseen.
check-all: SLOW = --slow
check-all: FUZZ_SECONDS = 60
check-all: lint check-threads check-guards fuzz check-install check-manual parity test sanitize-short soak
	@$(call summary,unit program python install manual parity unit-sanitized sanitized guards threads) \
	  --left "check-device and bench-gpu, which need an accelerator; and sanitize, which repeats all the program's tests"

# ---- Their parts

# In dist/. It needs no -dev package, and no glibc newer than Colab's.
wheel: build
	@scripts/setup.sh front
	rm -rf dist build/wheel/*.whl
	@# With the preset's compiler, flags, units and locale, ccache has every object already.
	CXX=$${CXX:-c++} PYTHONCOERCECLOCALE=0 \
	  .deps/front/bin/pip wheel --quiet --no-deps --wheel-dir build/wheel \
	  --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON \
	  --config-settings cmake.define.OCTAVO_UNITS="$(CURDIR)/build/units" .
	PATH="$(CURDIR)/.deps/front/bin:$$PATH" auditwheel repair --plat manylinux_2_35_x86_64 \
	  --wheel-dir dist build/wheel/*.whl

# The wheel, the notebooks, the C++ package and the GPU's kit, outside the checkout. With GIT=1, a git
# URL too.
check-install: wheel
	@scripts/setup.sh reference
	$(call pytest,front,install) --dist loadfile $(if $(GIT),--slow,$(SLOW)) tests/install

# Builds the manual into build/site, runs its commands, and opens the report in a browser.
check-manual: build
	@scripts/setup.sh manual gpu
	.deps/reference/bin/mkdocs build --strict
	$(call pytest,reference,manual) $(SLOW) tests/manual

# Those of the README.
pictures: build
	@scripts/setup.sh manual
	.deps/reference/bin/python scripts/speed_chart.py docs/performance.md >docs/images/speeds.svg
	build/octavo train --model $(DEMO_MODEL) --train examples/support/train.csv \
	  --valid examples/support/valid.csv --out build/pictures/run --overwrite >/dev/null
	chromium --headless --no-sandbox --hide-scrollbars --window-size=1200,860 \
	  --screenshot=docs/images/report.png build/pictures/run/report.html

# Every family, task and slice on the TPU compiler. It needs no TPU.
check-tpu: build-tests
	@scripts/setup.sh tpu
	ctest --preset release --tests-regex 'OnATpu|CompileForPods'
	$(call pytest,test,tpu) --slow tests/tpu

# The long form of a test that `make test` runs.
check-kills: build-tests
	.deps/test/bin/pytest -rP --slow -m slow tests/program/test_kills.py

# Takes out each guard against a well-known fault, and sees that a test fails.
check-guards: build-tests build-sanitize-short
	@scripts/setup.sh reference
	$(call pytest,test,guards) --slow tests/guards

# 20,000 steps on eight CPU devices, which must neither hang nor grow.
soak: build
	python3 bench/soak.py --octavo build/octavo

# Against transformers. The small form leaves out the large published models.
parity: SLOW = --slow
parity parity-small: build-tests
	@scripts/setup.sh reference gpu optimum
	OMP_NUM_THREADS=1 $(call pytest,reference,parity) $(SLOW) tests/parity

lint: build
	@scripts/setup.sh lint
	JOBS=$(JOBS) scripts/lint.sh

format: build
	@scripts/setup.sh lint
	python3 scripts/python_options.py build/octavo >python/octavo/_options.py
	python3 scripts/flag_reference.py build/octavo >docs/flags.md
	@clang-format -i $(CXX_FILES)
	.deps/lint/bin/ruff format

build-sanitize build-sanitize-short:
	@scripts/setup.sh build test sanitize
	@cmake --preset $(@:build-%=%) --log-level=WARNING >/dev/null
	cmake --build --preset $(@:build-%=%) --parallel $(JOBS)

# The unit tests and the program's under AddressSanitizer and UndefinedBehaviorSanitizer. The short
# form has a few runs and a resume, and leaves the longest unit tests to check-all.
sanitize: RUNS = tests/program
sanitize-short: RUNS = $(addprefix tests/program/test_, \
  predict.py::test_binary_metrics_equal_scikit_learns tasks.py::test_a_file_without_a_header_loses_no_row \
  qa.py::test_scores_equal_the_official_definition \
  resume.py::test_a_stopped_run_resumes_with_other_paths_and_times)
sanitize-short: UNITS = $(if $(SLOW),,--exclude-regex \
  'AnyThreadCount|NoTokenAttends|PastALimit|GivesTheSameRows|OneArticle|ALongRun|KeepEveryBit|EveryStepFits')
sanitize sanitize-short: %: build-%
	$(call ctest,$@,unit-sanitized) $(UNITS)
	OCTAVO_BUILD=build/$@ $(call pytest,test,sanitized) $(RUNS)

# The tests that use most threads, under ThreadSanitizer. It cannot see into a plugin.
check-threads:
	@scripts/setup.sh build test
	@cmake --preset threads --log-level=WARNING >/dev/null
	cmake --build --preset threads --parallel $(JOBS)
	OCTAVO_BUILD=build/threads TSAN_OPTIONS="halt_on_error=1 suppressions=$(CURDIR)/tests/threads.supp" \
	  $(call pytest,test,threads) $(addprefix tests/program/test_,stopping.py resume.py tokenize.py rows.py)

# Each parser under libFuzzer and both sanitizers. tests/fuzz/fuzz.h says how to add one.
fuzz:
	@scripts/setup.sh build sanitize
	@cmake --preset fuzz --log-level=WARNING >/dev/null
	cmake --build --preset fuzz --parallel $(JOBS)
	tests/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# ---- Measurements. DATA is a folder with the sets that docs/performance.md describes.
bench: build
	@scripts/setup.sh bench
	.deps/reference/bin/python bench/compare.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# One sentence at a time with a loaded model, and its memory over many calls.
bench-latency: build
	@scripts/setup.sh bench
	PYTHONPATH=python .deps/reference/bin/python bench/latency.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# Five folds against a loop around Trainer, and --finish-in against the clock.
bench-folds: build
	@scripts/setup.sh reference
	.deps/reference/bin/python bench/folds.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# A PyTorch module against the built-in head.
bench-module: build
	@scripts/setup.sh reference
	PYTHONPATH=python .deps/reference/bin/python bench/module.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# How good a model is with no flags.
bench-defaults: build
	@scripts/setup.sh reference
	.deps/reference/bin/python bench/defaults.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# What each recipe gains, and what it costs.
bench-recipes: build
	@scripts/setup.sh reference
	.deps/reference/bin/python bench/recipes.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

bench-recipe-costs: build
	@scripts/setup.sh reference
	.deps/reference/bin/python bench/recipe_costs.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

# Agreement and speed on this machine's accelerator, as a report.
check-device: build
	@scripts/setup.sh reference
	@.deps/reference/bin/python bench/device_report.py --octavo build/octavo --jobs check sample \
	  --sides Octavo --minutes 60 --out build/device-report $(CHECK_FLAGS)

# All that bench-gpu needs, in a folder that can go to a machine with no network.
gpu-kit: wheel
	rm -rf build/gpu-kit
	.deps/front/bin/python bench/gpu_kit.py --wheel dist/*.whl --data "$(DATA)" --out build/gpu-kit

# If the kit is there, this builds and installs nothing. It takes python3's PyTorch and CUDA plugin.
bench-gpu: $(if $(wildcard build/gpu-kit/__main__.py),,gpu-kit)
	python3 build/gpu-kit --out build/device-report $(BENCH_FLAGS)

clean:
	rm -rf build dist
