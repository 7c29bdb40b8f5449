# Installs what is missing and calls CMake. See docs/building.md.

# An existing MLIR 22, as <prefix>/lib/cmake/mlir. The default is Debian's.
MLIR_DIR ?=
JOBS ?= $(shell nproc)
PYTHON ?= python3
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22
# Passed on to lit, as in LIT_ARGS=--filter=Dialect.
LIT_ARGS ?=
# Passed on to the benchmark, as in BENCH_ARGS='row --peers=none'.
BENCH_ARGS ?=
# Passed on to pytest, as in PYTEST_ARGS='-k rms --inductor'.
PYTEST_ARGS ?=
# The PyTorch of test-python: the oldest that is supported, or TORCH=latest.
TORCH ?=
# The Python to build a wheel for. From 3.12 on, that wheel serves all later ones.
WHEEL_PYTHON ?= $(PYTHON)
# Where `make install` puts the package.
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
# For the bundle: 0 takes seconds, and gives a larger file.
XZ_LEVEL ?= 6

# norm-compile links libraries with the system's `cc`.
PACKAGES := cmake gcc ninja-build python3 python3-venv
ifeq ($(MLIR_DIR),)
PACKAGES += ccache clang-22 libclang-rt-22-dev libmlir-22-dev libzstd-dev \
            lld-22 llvm-22-dev llvm-22-tools mlir-22-tools zlib1g-dev
CONFIGURE := --preset default
else
PACKAGES += g++
CONFIGURE := --preset system -DMLIR_DIR=$(abspath $(MLIR_DIR))
endif

BUILD := cmake --build build -j $(JOBS)
INSTALL := scripts/install-packages.sh
VENV := build/venv/bin
WITH_CUDA := scripts/with-cuda.sh build/cuda
# For the C programs that include what norm-compile writes.
WRITE_HEADER := build/bin/norm-compile --target=cpu --emit=object \
                -o build/tidy/include
SOURCES = $(shell find bench bundle examples include lib python runtime test tools \
                       -name '*.cpp' -o -name '*.c' -o -name '*.cu' -o -name '*.h')

.PHONY: all demo test test-subproject fuzz install bench dist docs format lint lint-format lint-includes lint-tidy \
        test-models wheel test-python test-torch-models lint-python clean packages configure venv cuda
.NOTPARALLEL:

all: configure
	$(BUILD)

demo: configure cuda
	$(BUILD) --target norm-run
	$(WITH_CUDA) build/bin/norm-run examples/fc_add_layer_norm.mlir \
	    --remarks --check

test: all venv cuda
	@$(INSTALL) libmpich-dev mpich $(if $(MLIR_DIR),,clang-tidy-22)
	$(WITH_CUDA) $(VENV)/lit -sv -j $(JOBS) -o build/test/results.json \
	    $(LIT_ARGS) build/test

test-subproject: configure venv
	@$(INSTALL) git
	$(VENV)/lit -sv -D subproject=1 build/test/Package/subproject.test

TEST_WHEEL = scripts/test-wheel.sh $(WHEEL_PYTHON)

test-python: wheel
	$(TEST_WHEEL) requirements/torch$(TORCH:%=-%).txt --ignore=test_models.py \
	    $(PYTEST_ARGS)

test-torch-models: wheel
	$(TEST_WHEEL) requirements/torch-models.txt test_models.py $(PYTEST_ARGS)

test-models: configure cuda build/models/venv/.installed
	$(BUILD) --target norm-compile norm-opt norm-run
	build/models/venv/bin/python -m models count
	build/models/venv/bin/python -m models verify
	$(WITH_CUDA) build/models/venv/bin/python -m models onnx
	$(WITH_CUDA) build/models/venv/bin/python -m models flax
	build/models/venv/bin/python -m models scale

build/models/venv/.installed: requirements/models.txt | packages
	@echo "Installing $< into build/models/venv"
	$(PYTHON) -m venv build/models/venv
	build/models/venv/bin/pip install -q --disable-pip-version-check -r $<
	@touch $@

fuzz: all venv
	cmake --preset sanitize $(filter -D%,$(CONFIGURE))
	cmake --build build/sanitize -j $(JOBS) --target norm-opt norm-run
	$(VENV)/lit -sv -j $(JOBS) -D fuzz_seconds=$(FUZZ_SECONDS) \
	    -D output_limit=1000000 build/test/Fuzz

install: all
	cmake --install build --prefix $(PREFIX)

bench: configure
	$(BUILD) --target norm-compile NormRuntime
	$(PYTHON) -m bench $(BENCH_ARGS)

dist: configure venv
	@$(INSTALL) patchelf xz-utils
	$(BUILD) --target norm-bundle
	tar -c -C build/dist -I 'xz -$(XZ_LEVEL) -T0' \
	    -f build/dist/normdialect.tar.xz normdialect
	@du -h build/dist/normdialect.tar.xz

# The compiler is linked from this build's objects, so only the bindings compile.
# auditwheel tags the wheel with the oldest glibc that can load it.
wheel: configure venv
	@$(INSTALL) g++ python3-dev
	$(BUILD) --target NormPythonCore
	$(VENV)/pip --python $$($(WHEEL_PYTHON) -c 'import sys; print(sys.executable)') \
	    wheel -q --disable-pip-version-check --no-deps -w build/wheels . \
	    --config-settings=cmake.define.NORM_CORE=$(abspath build/lib/libNormPythonCore.so)
	$(VENV)/auditwheel repair --patcher=none -w build/wheels build/wheels/*-linux_*.whl
	@rm build/wheels/*-linux_*.whl
	@du -h build/wheels/*.whl

docs: configure
	$(BUILD) --target norm-docs

format: venv
	@$(INSTALL) $(filter clang-format-22,$(CLANG_FORMAT))
	@$(CLANG_FORMAT) -i $(SOURCES)
	$(VENV)/ruff format

lint: lint-format lint-python lint-includes lint-tidy

lint-format:
	@$(INSTALL) $(filter clang-format-22,$(CLANG_FORMAT))
	@echo "$(CLANG_FORMAT) --dry-run --Werror"
	@$(CLANG_FORMAT) --dry-run --Werror $(SOURCES)

lint-includes: configure
	$(BUILD) --target NormGeneratedHeaders
	$(PYTHON) scripts/check_includes.py build/compile_commands.json

lint-tidy: configure venv
	@$(INSTALL) $(filter clang-tidy-22,$(CLANG_TIDY)) libmpich-dev python3-dev
	@scripts/find-cuda-headers.sh build/tidy/cuda $(VENV)/python
	$(BUILD) --target norm-compile
	@mkdir -p build/tidy/include
	$(WRITE_HEADER)/libfc.o examples/fc_add_layer_norm.mlir
	$(WRITE_HEADER)/libf.o test/Runtime/same-bits.mlir
	$(WRITE_HEADER)/libsync.o examples/sync_batch_norm.mlir
	scripts/tidy.sh $(CLANG_TIDY) $(JOBS)

lint-python: venv
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy

clean:
	rm -rf build

packages:
	@$(INSTALL) $(PACKAGES)

# Once there is a build directory, it keeps its compiler and its MLIR.
configure: packages
	@test -f build/build.ninja -a -z "$(MLIR_DIR)" || cmake $(CONFIGURE)

venv: $(VENV)/.installed
$(VENV)/.installed: requirements/tools.txt | packages
	@echo "Installing the Python tools of $< into build/venv"
	$(PYTHON) -m venv build/venv
	$(VENV)/pip install -q --disable-pip-version-check --no-compile -r $<
	@touch $@

cuda: venv
	@scripts/fetch-cuda.sh build/cuda $(VENV)/python
