# ARGS goes to the server of `make run`, and to the test runner of `make test`:
#
#   make run ARGS='--port 7000'
#   make test ARGS=expiry HFE_SERVER=/usr/bin/redis-server

# The scripts and the tests look for the module here, whatever cargo is configured to do.
export CARGO_TARGET_DIR := $(CURDIR)/target

.PHONY: build
build: build-tools
	cargo build --release

.PHONY: build-tools
build-tools:
	@scripts/build-tools

.PHONY: run
run: build
	@scripts/run $(ARGS)

PREFIX ?= /usr/local

# Under sudo this takes what `make` has built, since root seldom has Rust. The server loads only an executable file.
.PHONY: install
install: $(if $(SUDO_USER),,build)
	install -D -m 755 target/release/libhfe.so "$(DESTDIR)$(PREFIX)/lib/hfe/libhfe.so"
	install -D -m 644 module.conf "$(DESTDIR)$(PREFIX)/share/hfe/module.conf"

.PHONY: deb
deb: build
	@packaging/deb

.PHONY: test-packages
test-packages: build-tools
	@packaging/test $(ARGS)

.PHONY: test
test: build
	@scripts/test $(ARGS)

.PHONY: lint
lint: build-tools
	@scripts/lint

# A longer run of the random comparisons, on one host and from a new seed unless HFE_SEED is set.
.PHONY: differential
differential: build
	@scripts/server redis-8.8 >/dev/null
	server=$$(scripts/server) && HFE_SERVER=$$server HFE_SEED=$${HFE_SEED:-$$(date +%s)} \
		HFE_EPISODES=$${HFE_EPISODES:-2000} cargo test --test server differential::

# The churn test with faults, on one host, for an hour and from a new seed unless told otherwise:
#
#   make churn HFE_CHURN_SECONDS=300 HFE_SEED=7
.PHONY: churn
churn: build
	server=$$(scripts/server) && HFE_SERVER=$$server HFE_SEED=$${HFE_SEED:-$$(date +%s)} \
		HFE_CHURN_SECONDS=$${HFE_CHURN_SECONDS:-3600} cargo test --test server churn:: -- --nocapture

.PHONY: extremes
extremes: build
	@scripts/extremes

.PHONY: valgrind
valgrind: build
	@scripts/valgrind $(ARGS)

# The decoder and the argument parsers, for half an hour unless told otherwise:
#
#   make fuzz HFE_FUZZ_SECONDS=60
.PHONY: fuzz
fuzz: build-tools
	@scripts/fuzz

# The module beside Redis 8.8 and Valkey 9.1; docs/performance.md has the options.
#
#   make bench ONLY=table/hget/3000x100 PERF=record
.PHONY: bench
bench: build
	@for host in redis-7.2 redis-8.8 valkey-9.1; do scripts/server $$host >/dev/null || exit; done
	cargo build --profile compare --example floor
	cargo bench --profile compare --bench compare -- $(ONLY) $(if $(ROUNDS),--rounds $(ROUNDS)) \
		$(if $(PERF),--perf '$(PERF)') $(if $(EXHAUSTIVE),--exhaustive) $(if $(WRITE),--write)
