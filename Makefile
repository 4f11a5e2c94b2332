# Shortcuts that install what is missing and then drive CMake.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
PYTHON ?= python3
DIFFERENTIAL_FLAGS ?=
BUILD_TARGET = cmake --build $(BUILD) --parallel $(JOBS) --target
CROSS_FLAGS = -G Ninja -DQ8C_BUILD_TESTS=ON $(CMAKE_FLAGS) --log-level=WARNING --no-warn-unused-cli
STATIC_FLAGS = -DQ8C_STATIC_RUNTIME=ON -DQ8C_VULKAN=OFF -DCMAKE_EXE_LINKER_FLAGS=-static

.PHONY: all configure demo test test-aarch64 test-aarch64-clang test-windows test-macos test-interop \
  test-package test-sanitizers test-differential wheel portable-wheel gpu-bundle docs update-golden \
  lint format clean

all: configure
	$(BUILD_TARGET) q8c_product

configure:
	@scripts/install-packages build
	cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) \
	  -DQ8C_BUILD_TESTS=ON $(CMAKE_FLAGS) --log-level=WARNING

demo: configure
	$(BUILD_TARGET) q8c fashion_mnist_demo
	$(BUILD)/bin/fashion_mnist_demo examples/fashion_mnist $(BUILD)/fashion_mnist.q8p

test: configure
	@scripts/install-packages test
	$(BUILD_TARGET) all
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

test-aarch64: configure
	@scripts/install-packages aarch64
	$(BUILD_TARGET) q8c run_seeded
	cmake -S . -B $(BUILD)/aarch64 --toolchain cmake/aarch64-linux-gnu.cmake $(CROSS_FLAGS) $(STATIC_FLAGS)
	cmake --build $(BUILD)/aarch64 --parallel $(JOBS) --target kernels_test runtime_test run_seeded
	tests/cross/aarch64 $(BUILD) $(BUILD)/aarch64 $(JOBS)

test-aarch64-clang: configure
	@for task in aarch64 sanitizers; do scripts/install-packages $$task; done
	$(BUILD_TARGET) q8c run_seeded
	cmake -S . -B $(BUILD)/aarch64-clang --toolchain cmake/aarch64-linux-clang.cmake $(CROSS_FLAGS) $(STATIC_FLAGS)
	cmake --build $(BUILD)/aarch64-clang --parallel $(JOBS) --target run_seeded
	tests/cross/aarch64 $(BUILD) $(BUILD)/aarch64-clang $(JOBS) --programs-only

test-windows: configure
	@scripts/install-packages windows
	$(BUILD_TARGET) q8c run_seeded
	cmake -S . -B $(BUILD)/windows --toolchain cmake/x86_64-w64-mingw32.cmake $(CROSS_FLAGS)
	cmake --build $(BUILD)/windows --parallel $(JOBS) --target classify_c kernels_test runtime_test run_seeded
	tests/cross/windows $(BUILD) $(BUILD)/windows

test-macos: all
	"$$(scripts/python-tools tests/cross/requirements.txt)/python" tests/cross/macos.py $(JOBS) \
	  $(BUILD) $(wildcard $(BUILD)-wheel)

test-interop: all
	Q8C=$(BUILD)/bin/q8c "$$(scripts/interop-python)" -m pytest -q -p no:cacheprovider tests/interop

wheel: all
	scripts/build-wheel $(PYTHON) $(BUILD) $(CMAKE_FLAGS)

portable-wheel:
	@scripts/install-packages build
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/build-portable-wheel $(BUILD)-portable

gpu-bundle: configure
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/gpu-bundle $(BUILD)

docs:
	@scripts/install-packages docs
	scripts/build-docs $(BUILD)/docs

test-package: configure
	@scripts/install-packages package
	$(BUILD_TARGET) all
	scripts/build-wheel "$$(scripts/interop-python)" $(BUILD) $(CMAKE_FLAGS)
	Q8C_BUILD=$(BUILD) "$$(scripts/interop-python)" -m pytest -q -p no:cacheprovider tests/package

test-sanitizers:
	@for task in build test sanitizers; do scripts/install-packages $$task; done
	set -e; for preset in asan tsan; do \
	  cmake --preset $$preset --log-level=WARNING; \
	  cmake --build --preset $$preset --parallel $(JOBS); \
	  ctest --preset $$preset --parallel $(JOBS); \
	done

test-differential: all
	$(PYTHON) tests/differential/run.py --q8c $(BUILD)/bin/q8c $(DIFFERENTIAL_FLAGS)
	$(PYTHON) tests/differential/modules.py --q8c $(BUILD)/bin/q8c

update-golden: configure
	$(BUILD_TARGET) compiler_test
	Q8C_UPDATE_GOLDEN=1 $(BUILD)/bin/compiler_test '[golden]'

lint: configure
	@scripts/install-packages lint
	$(BUILD_TARGET) q8c_schema
	scripts/lint $(BUILD) $(JOBS)

format:
	@scripts/install-packages lint
	git ls-files -z --cached --others --exclude-standard '*.h' '*.c' '*.cpp' '*.cu' | xargs -0 clang-format -i

clean:
	rm -rf $(BUILD) $(BUILD)-wheel $(BUILD)-portable
