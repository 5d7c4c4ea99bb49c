# A thin front for Meson. docs/testing.md describes the targets.
BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= lib
PYTHON ?= python3
FUZZ_SECONDS ?= 600
# The check of pointer overflow also objects to NULL + 0, which is where an empty vector ends.
SANITIZE := -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dfuzzers=true \
	-Dc_args="-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -fno-sanitize=pointer-overflow"
export SONDE_BUILD := $(abspath $(BUILD))

.PHONY: all demo test unit scenarios sanitize fuzz campaign distros lint bench install deb clean

all:
	@scripts/install-packages --quiet-elsewhere build
	@if test ! -f $(BUILD)/build.ninja; then \
		meson setup $(BUILD) $(MESON_OPTIONS) || { scripts/install-packages --list build; exit 1; }; \
	elif test -n '$(subst ',,$(MESON_OPTIONS))'; then \
		meson configure $(BUILD) $(MESON_OPTIONS); \
	fi
	@ninja -C $(BUILD)

demo:
	@scripts/install-packages build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo $(BUILD)/sonde

test:
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory unit
	@$(MAKE) --no-print-directory scenarios

# The build may have been configured before cmocka was installed.
unit: all
	@if meson test -C $(BUILD) --no-rebuild --list | grep -q 'cmocka is missing'; then \
		meson setup --reconfigure $(BUILD); \
	fi
	meson test -C $(BUILD) --print-errorlogs

scenarios: all
	$(PYTHON) tests/scenario/run.py $(ONLY)

sanitize:
	@scripts/install-packages build test
	@CC=clang $(MAKE) --no-print-directory BUILD=$(BUILD)-sanitize MESON_OPTIONS='$(SANITIZE)' unit

fuzz: sanitize all
	tests/fuzz/run $(BUILD)-sanitize $(FUZZ_SECONDS) $(ONLY)

campaign:
	@scripts/install-packages build test campaign
	@$(MAKE) --no-print-directory all
	SONDE_LONG=1 SONDE_MATRIX=full $(PYTHON) tests/scenario/run.py --verbose $(ONLY)
ifeq ($(ONLY),)
	SONDE_LONG=1 SONDE_KERNEL=newest $(PYTHON) tests/scenario/run.py --verbose tests/guest/test_bp*.py
endif

distros:
	@scripts/install-packages distros
	ONLY='$(ONLY)' tests/distros/run $(BUILD)-distros $(RELEASES)

lint:
	@scripts/install-packages build test lint
	@$(MAKE) --no-print-directory all
	@.ci/lint $(ONLY)

bench:
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory all
	@$(PYTHON) bench/run.py $(ONLY)

install: all
	meson configure $(BUILD) --prefix=$(abspath $(PREFIX)) --libdir=$(LIBDIR)
	meson install -C $(BUILD) --quiet
	@echo "Installed in $(DESTDIR)$(abspath $(PREFIX))"

deb:
	@scripts/install-packages build deb
	rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr \
		LIBDIR=lib/$$($(CC) -dumpmachine)
	packaging/make-deb $(BUILD)/deb

clean:
	rm -rf $(BUILD) $(BUILD)-*/
