# Each target first installs the Debian or Ubuntu packages that it needs and that are missing.

MPI_PACKAGES := build-essential pkg-config libclang-dev libopenmpi-dev openmpi-bin
# Ubuntu has Chromium only as a snap, which this package fetches.
BROWSER := $(if $(shell grep -sx 'ID=ubuntu' /etc/os-release),chromium-browser,chromium)
TEST_PACKAGES := $(MPI_PACKAGES) libmpich-dev mpich gfortran python3-mpi4py libpnetcdf-dev \
	libcoarrays-openmpi-dev lammps lammps-examples $(BROWSER)
SLURM_PACKAGES := iproute2 openssh-server openssh-client munge slurmctld slurmd slurm-client slurm-wlm-basic-plugins
BENCH_PACKAGES := $(MPI_PACKAGES) eztrace lammps lammps-examples python3-venv $(BROWSER)

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
LOCAL_MPI := $(shell grep -v '^\#' scripts/local-mpi.env)
WITH_RELEASE := env $(LOCAL_MPI) PATH="$(TARGET)/release:$$PATH"
LINTERS := $(TARGET)/linters
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: build test mpi-packages test-packages test-binaries test-libraries test-slurm test-cluster test-aarch64 lint demo \
	bench dist dist-aarch64 check-release release-binaries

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

# These two need root. They start three nodes in namespaces, and the first makes one short test there.
test-slurm: test-packages
	@scripts/install-packages $(SLURM_PACKAGES)
	MAKEFLAGS= $(CARGO_TEST) --test e2e -- --ignored slurm::a_batch_job_without_exports

test-cluster: test-packages
	@scripts/install-packages $(SLURM_PACKAGES) sshfs glusterfs-server
	MAKEFLAGS= $(CARGO_TEST) --test e2e -- --ignored slurm::

# These two need micromamba, and download other MPI libraries and compilers.
test-libraries: test-packages
	env $(LOCAL_MPI) scripts/test-libraries "$(TARGET)/libraries"

test-aarch64: test-packages dist
	env $(LOCAL_MPI) scripts/test-aarch64 "$(TARGET)"

lint: mpi-packages $(LINTERS)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	"$(LINTERS)/bin/ruff" check .
	"$(LINTERS)/bin/ruff" format --check .
	for file in $(PYTHON_FILES); do \
		case $$file in tests/* | */tests/*) ;; *) "$(LINTERS)/bin/mypy" $$file || exit ;; esac; \
	done

# An environment with the Python tools that a file of `scripts` lists.
$(TARGET)/%/installed: scripts/%.txt
	@scripts/install-packages python3-venv
	python3 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --disable-pip-version-check --requirement $<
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

dist: $(TARGET)/dist-tools/installed
	scripts/make-dist "$(TARGET)" "$$(uname -m)"

# Needs `rustup target add aarch64-unknown-linux-gnu`.
dist-aarch64: dist
	scripts/make-dist "$(TARGET)" aarch64

# Tries each way of installing the last commit. Needs micromamba.
check-release: test-packages dist
	env $(LOCAL_MPI) scripts/check-release "$(TARGET)"
