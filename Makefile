# Each target first installs the Debian or Ubuntu packages that it needs and that are missing.

MPI_PACKAGES := build-essential pkg-config libclang-dev libopenmpi-dev openmpi-bin
# Ubuntu has Chromium only as a snap, which this package fetches.
BROWSER := $(if $(shell grep -sx 'ID=ubuntu' /etc/os-release),chromium-browser,chromium)
TEST_PACKAGES := $(MPI_PACKAGES) libmpich-dev mpich gfortran python3-mpi4py libpnetcdf-dev \
	libcoarrays-openmpi-dev lammps lammps-examples $(BROWSER)
BENCH_PACKAGES := $(MPI_PACKAGES) eztrace lammps lammps-examples python3-venv $(BROWSER)

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LOCAL_MPI := $(shell grep -v '^\#' scripts/local-mpi.env)
WITH_RELEASE := env $(LOCAL_MPI) PATH="$(TARGET)/release:$$PATH"
LINTERS := $(TARGET)/linters
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: build test mpi-packages test-packages test-binaries test-libraries lint demo bench dist check-release release-binaries

build:
	cargo build --release --locked

CARGO_TEST := env $(LOCAL_MPI) cargo test --workspace --features racetrace/cluster --locked

test: test-packages test-binaries
	MAKEFLAGS= $(CARGO_TEST) --no-fail-fast

# With `make -j2`, the larger packages are installed while the tests compile.
mpi-packages:
	@scripts/install-packages $(MPI_PACKAGES)

test-packages: mpi-packages
	@scripts/install-packages $(TEST_PACKAGES)

test-binaries: mpi-packages
	MAKEFLAGS= $(CARGO_TEST) --no-run

# Needs micromamba, and downloads other MPI libraries and their compilers.
test-libraries:
	scripts/test-libraries "$(TARGET)/libraries"

lint: mpi-packages $(LINTERS)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	"$(LINTERS)/bin/ruff" check .
	"$(LINTERS)/bin/ruff" format --check .
	for file in $(PYTHON_FILES); do \
		case $$file in */tests/*) ;; *) "$(LINTERS)/bin/mypy" $$file || exit ;; esac; \
	done

$(LINTERS)/installed: scripts/linters.txt
	@scripts/install-packages python3-venv
	python3 -m venv "$(LINTERS)"
	"$(LINTERS)/bin/pip" install --quiet --disable-pip-version-check --requirement $<
	touch "$@"

release-binaries: mpi-packages
	cargo build --release --locked --package racetrace --package racetrace-bench

bench:
	@scripts/install-packages $(BENCH_PACKAGES)
	cargo build --release --locked --package racetrace --package racetrace-analyzer --bins --examples
	cargo build --release --locked --package racetrace-bench
	@for script in benchmarks/speed/*; do \
		if [ -f $$script ] && [ -x $$script ]; then echo "== $$script"; $(WITH_RELEASE) $$script || exit; fi; \
	done

demo: release-binaries
	rm -rf "$(TARGET)/demo"
	@$(WITH_RELEASE) racetrace run --runs 10 --out "$(TARGET)/demo" --parameter nd 0,0.25,0.5,0.75,1 -- \
		mpiexec -n 8 racetrace-bench message-race --nd {nd} --iterations 20
	@echo
	@echo "The plot of distance against --nd is in:"
	@$(WITH_RELEASE) racetrace plot "$(TARGET)/demo" --against nd

dist: build
	scripts/make-archive "$(TARGET)/release/racetrace" "$(TARGET)/dist"

# Tries each way of installing the last commit.
check-release: dist
	@scripts/install-packages $(MPI_PACKAGES) lammps lammps-examples
	env $(LOCAL_MPI) scripts/check-release "$(TARGET)"
