CARGO_TARGET_DIR ?= target
export CARGO_TARGET_DIR

BOWLINE := $(CARGO_TARGET_DIR)/release/bowline
VENV := $(CARGO_TARGET_DIR)/venv
AS_ROOT := scripts/as-root.sh

.PHONY: build demo test tools lint upgrade-test vm-test chaos
.NOTPARALLEL:

build:
	cargo build --release --locked -p bowline

# With no shell in between, Ctrl-C reaches bowline, and make waits while it cleans up.
demo: build
	$(AS_ROOT) $(BOWLINE) up examples/hello.nomad.hcl

# Tests make namespaces, which needs root. Only the test binaries get it, not the build.
test: lint
	python3 -B -m unittest discover --start-directory scripts
	python3 -B -m unittest bench.report.test_report
	cargo test --workspace --locked --config 'target."cfg(all())".runner=["$(AS_ROOT)"]'

lint: tools $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cp Cargo.lock fuzz/
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings
	shellcheck .ci/run scripts/*.sh scripts/vm-test/*.sh packaging/debian/p* crates/bowline/src/cli/shells/*.bash fuzz/run.sh
	$(VENV)/bin/ruff format --no-cache --check bench scripts
	$(VENV)/bin/ruff check --no-cache bench scripts
	$(VENV)/bin/mypy --strict --cache-dir $(VENV)/mypy-cache bench scripts
	python3 scripts/licences.py
	cargo package --quiet --locked --allow-dirty -p bowline-cni

tools:
	scripts/install-test-tools.sh

$(VENV)/installed: scripts/requirements.txt | tools
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

# PROFILE=dev builds sooner.
PROFILE ?= release
PROFILE_DIR := $(if $(filter dev,$(PROFILE)),debug,$(PROFILE))

DIST := $(CARGO_TARGET_DIR)/dist
STATIC := $(DIST)/bowline
# These reach only the last crate, so the others are shared with `make build`.
# At a fixed address, no task's supervisor and no plugin call has to relocate the program first.
STATIC_FLAGS := -C target-feature=+crt-static -C relocation-model=static -C strip=symbols

.PHONY: static dist dist-test
static:
	cargo rustc --profile $(PROFILE) --locked -p bowline --bin bowline -- $(STATIC_FLAGS)
	install -D $(CARGO_TARGET_DIR)/$(PROFILE_DIR)/bowline $(STATIC)

dist: static
	scripts/dist.sh $(DIST)

dist-test: dist
	$(AS_ROOT) scripts/sandbox.sh scripts/dist-test.sh $(DIST)

# Builds the commit FROM apart, and upgrades from it under traffic.
OLD := $(abspath $(CARGO_TARGET_DIR))/upgrade-from

upgrade-test:
	$(if $(FROM),,$(error set FROM to a commit, as in make upgrade-test FROM=HEAD~10))
	rm -rf $(OLD)/source
	mkdir -p $(OLD)/source
	git archive --output $(OLD)/source.tar $(FROM)
	tar --extract --touch --file $(OLD)/source.tar --directory $(OLD)/source
	cd $(OLD)/source && CARGO_TARGET_DIR=$(OLD) CARGO_BUILD_BUILD_DIR=$(OLD) \
	    cargo build --profile $(PROFILE) --locked -p bowline
	cargo build --profile $(PROFILE) --locked -p bowline
	$(AS_ROOT) scripts/upgrade-test.sh $(OLD)/$(PROFILE_DIR)/bowline \
	    $(CARGO_TARGET_DIR)/$(PROFILE_DIR)/bowline

# The fault tests at length. They are given their sandboxes here, so that their progress shows.
KILLS ?= 1000
SEED ?= 1
ROUNDS ?= 20
in_sandbox = --config 'target."cfg(all())".runner=["$(AS_ROOT)","env",$(foreach each,$(1),"$(each)",)\
    "LIMIT=86400","BOWLINE_ISOLATED_TEST=1","$(abspath scripts/sandbox.sh)"]'

chaos: tools
	cargo test --locked -p bowline --test e2e \
	    $(call in_sandbox,CHAOS_KILLS=$(KILLS) CHAOS_SEED=$(SEED)) -- recovery::chaos --nocapture

.PHONY: cluster-faults bench-cluster
cluster-faults: tools
	cargo test --locked -p bowline --test e2e \
	    $(call in_sandbox,FAULT_ROUNDS=$(ROUNDS) FAULT_SEED=$(SEED)) -- cluster::faults --nocapture

# ARGS is such as 'NODES=300 JOBS=100 COUNT=50 ETCD_MEMBERS=3'.
bench-cluster: tools
	cargo bench --locked -p bowline --bench cluster $(call in_sandbox,$(ARGS))

# Not in CI. SECONDS is for each target, and TARGETS is such as 'job cni'.
SECONDS ?= 180

.PHONY: fuzz
fuzz:
	fuzz/run.sh $(SECONDS) $(TARGETS)

# Not in CI: it boots an emulated machine twice.
vm-test: dist
	$(AS_ROOT) scripts/vm-test/run.sh $(DIST) $(CARGO_TARGET_DIR)/vm

# ARGS=--help lists the options. With MEASURED=PATH that program is measured, and none is built.
.PHONY: bench bench-docker bench-batch bench-peers bench-scheduler
bench bench-docker: bench-peers
bench bench-docker bench-batch: tools $(if $(MEASURED),,static)
	mkdir -p $(CARGO_TARGET_DIR)/bench
	$(AS_ROOT) python3 -B -m bench $@ $(or $(MEASURED),$(STATIC)) $(CARGO_TARGET_DIR)/bench $(ARGS)

bench-peers: tools
	scripts/install-bench-peers.sh

bench-scheduler:
	cargo bench --locked -p scheduler --bench placing
