# Every target installs what it needs first. scripts/setup.sh says what that is.
DATA ?= ../shared/data
JOBS ?= $(shell nproc)
DEMO_MODEL := sentence-transformers/all-MiniLM-L6-v2
CXX_FILES = $(shell find bench examples src tests -name '*.cc' -o -name '*.h')
# Not every mirror of Python's packages serves it. `make check-tpu` fails without it.
NO_LIBTPU := warning: libtpu could not be fetched, so the tests on the TPU compiler are SKIPPED
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(filter-out entry,$(basename $(notdir $(wildcard tests/fuzz/*.cc))))

.PHONY: build demo test wheel check-install check-tpu check-device check-kills check-guards \
  check-threads soak parity lint format sanitize fuzz bench clean

build:
	@scripts/setup.sh build
	@cmake --preset release --log-level=WARNING >/dev/null
	cmake --build --preset release --target octavo

demo: build
	build/octavo train --model $(DEMO_MODEL) --train examples/support/train.csv \
	  --valid examples/support/valid.csv --out build/demo --overwrite >/dev/null
	build/octavo evaluate --model build/demo/model --data examples/support/valid.csv
	build/octavo predict --model build/demo/model --data examples/support/new.csv --out build/demo.csv
	@cut -d, -f1 build/demo.csv | paste - examples/support/new.csv | expand -t 12

test: build
	@scripts/setup.sh test front
	@scripts/setup.sh tpu || echo "$(NO_LIBTPU)" >&2
	cmake --build --preset release
	ctest --preset release --parallel $(JOBS)
	.deps/test/bin/pytest -n $(JOBS) --dist loadfile tests/program
	.deps/test/bin/pytest -m "not faults" tests/guards
	.deps/front/bin/pytest -n $(JOBS) --dist loadfile tests/front
	.deps/test/bin/pytest -n $(JOBS) -rs -m "not matrix" tests/tpu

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

# The wheel, the notebook and the C++ package, outside the checkout. With GIT=1, a git URL too.
check-install: wheel
	.deps/front/bin/pytest -n $(JOBS) --dist loadfile $(if $(GIT),,-m "not git") tests/install

# Every family, task and slice on the TPU compiler. It needs no TPU.
check-tpu: build
	@scripts/setup.sh test tpu
	cmake --build --preset release --target unit_tests
	ctest --preset release --tests-regex 'OnATpu|CompileForPods'
	.deps/test/bin/pytest -n $(JOBS) tests/tpu

# Parity and speed on this machine's accelerator, as a report.
check-device: build
	@scripts/setup.sh reference
	@.deps/reference/bin/python bench/check_device.py --octavo build/octavo $(CHECK_FLAGS)

# The long form of a test that `make test` runs.
check-kills: build
	@scripts/setup.sh test
	OCTAVO_KILLS=200 .deps/test/bin/pytest -rP tests/program/test_kills.py

# Takes out each guard against a well-known fault, and sees that a test fails.
check-guards: build
	@scripts/setup.sh test reference
	cmake --build --preset release
	.deps/test/bin/pytest -n $(JOBS) tests/guards

# 20,000 steps on eight CPU devices, which must neither hang nor grow.
soak: build
	python3 bench/soak.py --octavo build/octavo

parity: build
	@scripts/setup.sh reference
	cmake --build --preset release --target parity_probe fake_tpu
	OMP_NUM_THREADS=1 .deps/reference/bin/pytest -n $(JOBS) tests/parity

lint: build
	@scripts/setup.sh lint
	@echo clang-format && clang-format --dry-run --Werror $(CXX_FILES)
	python3 scripts/check_layers.py src
	.deps/lint/bin/ruff check
	.deps/lint/bin/ruff format --check
	.deps/lint/bin/mypy
	run-clang-tidy -p build -quiet -j $(JOBS) -extra-arg=-fno-caret-diagnostics

format: build
	@scripts/setup.sh lint
	python3 scripts/python_options.py build/octavo >python/octavo/_options.py
	python3 scripts/flag_reference.py build/octavo >docs/flags.md
	@clang-format -i $(CXX_FILES)
	.deps/lint/bin/ruff format

# The tests again, under AddressSanitizer and UndefinedBehaviorSanitizer.
sanitize:
	@scripts/setup.sh build test
	@cmake --preset sanitize --log-level=WARNING >/dev/null
	cmake --build --preset sanitize
	ctest --preset sanitize --parallel $(JOBS)
	OCTAVO_BUILD=build/sanitize .deps/test/bin/pytest tests/program

# The tests that use most threads, under ThreadSanitizer. It cannot see into a plugin.
check-threads:
	@scripts/setup.sh build test
	@cmake --preset threads --log-level=WARNING >/dev/null
	cmake --build --preset threads --target octavo fake_tpu
	OCTAVO_BUILD=build/threads TSAN_OPTIONS="halt_on_error=1 suppressions=$(CURDIR)/tests/threads.supp" \
	  .deps/test/bin/pytest $(addprefix tests/program/test_,stopping.py resume.py tokenize.py rows.py)

# Each parser under libFuzzer and both sanitizers. tests/fuzz/fuzz.h says how to add one.
fuzz:
	@scripts/setup.sh build fuzz
	@cmake --preset fuzz --log-level=WARNING >/dev/null
	cmake --build --preset fuzz --parallel $(JOBS)
	tests/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# DATA is a folder with the tweets and the SQuAD file that docs/performance.md describes.
bench: build
	@scripts/setup.sh bench
	.deps/reference/bin/python bench/compare.py --octavo build/octavo --data "$(DATA)" $(BENCH_FLAGS)

clean:
	rm -rf build dist
