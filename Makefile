# Each target installs what it needs into $(VENV). docs/development.md describes them.
PYTHON ?= python3
VENV ?= .venv
FUZZ_SECONDS ?= 600

venv := $(abspath $(VENV))
bin := $(venv)/bin

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: build egl demo test test-quick lint bench ray-example fuzz valgrind \
	wheel test-install test-oldest test-newest test-versions

$(VENV)/.created:
	$(PYTHON) -m venv "$(venv)"
	"$(bin)/python" -m pip install --quiet "pip>=25.1"
	touch $@

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.group-%: pyproject.toml | $(VENV)/.created
	"$(bin)/python" -m pip install --prefer-binary --group $*
	touch $@

$(VENV)/.frameworks: tests/support/frameworks.py pyproject.toml | $(VENV)/.created
	"$(bin)/python" -m pip install --quiet --no-deps --group unpinned
	"$(bin)/python" $<
	touch $@

build: $(VENV)/.group-build
	env -u CONDA_PREFIX VIRTUAL_ENV="$(venv)" "$(bin)/maturin" develop --release --extras compare

egl:
	scripts/install_egl.sh

demo: build
	"$(bin)/framewarp" compare ALE/Breakout-v5

test: build egl $(VENV)/.group-test $(VENV)/.frameworks
	cargo test
	"$(bin)/python" scripts/run_tests.py

test-quick: build $(VENV)/.group-quick $(VENV)/.frameworks
	"$(bin)/python" scripts/run_tests.py --quick

lint: build $(VENV)/.group-lint
	"$(bin)/ruff" check
	"$(bin)/ruff" format --check
	"$(bin)/mypy"
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	PYO3_PYTHON="$(bin)/python" cargo clippy --all-targets --all-features -- -D warnings
	cargo clippy --all-targets --manifest-path fuzz/Cargo.toml -- -D warnings

bench: build egl $(VENV)/.group-bench $(VENV)/.frameworks
	"$(bin)/python" -m benches

ray-example: build $(VENV)/.group-ray
	examples/ray_offline.sh "$(bin)/python" examples/ray_rollouts.py

# At some 40 cases a second, inputs would never grow long enough to spell strides or long chains.
fuzz:
	cargo fuzz --version || cargo install --locked cargo-fuzz
	for target in $$(cargo fuzz list); do \
		cargo +nightly fuzz run $$target -- -len_control=0 -max_len=256 -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# Unoptimised: valgrind takes the optimiser's speculative branches in safe code for faults.
valgrind:
	PROPTEST_CASES=32 cargo test --tests --config profile.dev.opt-level=0 \
		--config 'target."cfg(unix)".runner = "valgrind --quiet --error-exitcode=1"'

# Zig links against glibc 2.17, the oldest that Rust supports, whatever this machine has.
# Its own unwinder would crash when Python ends a daemon thread, so we link the system's.
ifeq ($(shell uname),Linux)
wheel_options := --zig --compatibility manylinux2014 -- -C link-arg=$$(cc -print-file-name=libgcc_s.so.1)
endif

wheel: $(VENV)/.group-release
	rm -f dist/framewarp-*
	PATH="$(bin):$$PATH" maturin build --release --locked --out dist $(wheel_options)
	"$(bin)/maturin" sdist --out dist

# Older pips refuse a URL without a host.
test-install: wheel
	"$(bin)/python" scripts/check_install.py dist/*.whl dist/*.tar.gz "git+file://localhost$(CURDIR)"

test-versions: test-oldest test-newest

test-oldest test-newest: test-%: wheel egl
	PATH="$(bin):$$PATH" scripts/test_versions.sh $* dist/*.whl
