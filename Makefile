LLVM_CONFIG ?= llvm-config-22
CLANGXX ?= clang++-22
# The release whose names `make llvm-names` adds.
LLVM_RELEASE ?= 22
# `make compare SAMPLE=` uses all kernels. `LLVM_TESTS=DIR` adds LLVM's tests, and the full FileCheck and mutation checks.
SAMPLE ?= --quick
INPUTS = $(if $(LLVM_TESTS),--llvm-tests $(LLVM_TESTS))
# With a sample, the checks of final code use fewer random functions.
FUNCTION_COUNT = $(if $(SAMPLE),--function-count 50)
FUZZ_SECONDS ?= 1200

TOOLS = mir-tests/tools
PYTHON = python3 -u $(TOOLS)
LINTERS = $(CURDIR)/target/linters/bin
LLVM_PASSES = si-fix-sgpr-copies si-fold-operands machine-cse si-shrink-instructions dead-mi-elimination
# The sample of the kernels has nothing for gcn-dpp-combine or si-load-store-opt to change.
SSA_PASSES = si-i1-copies opt-phis early-machinelicm machine-sink peephole-opt si-peephole-sdwa
POST_RA_PASSES = si-optimize-exec-masking-pre-ra si-optimize-exec-masking machine-cp si-pre-emit-peephole
# Modules from each of the three kernel suites.
MUTATED_KERNELS = libclc-(5|13)\.|darktable-[b-d][^a]|m00000
BENCHMARKS = \
    "speed.py $(INPUTS) --min-speedup 10 none $(LLVM_PASSES)" \
    "speed.py $(INPUTS) --min-speedup 15 llc-ssa" \
    "check_test_tools.py suite-speed $(LLVM_TESTS)" \
    "check_test_tools.py filecheck-speed $(LLVM_TESTS)" \
    "check_test_tools.py scale" \
    "check_peepholes.py speed" \
    "check_equiv.py time" \
    "check_proofs.py time" \
    "check_compile.py time" \
    "check_triage.py time" \
    "check_explore.py speed llc-ssa" \
    "scale.py"

# `runner plugin-flags` rejects a cache directory whose path needs shell quoting.
ifeq ($(shell pwd -P | LC_ALL=C tr -d 'A-Za-z0-9/._+@-'),)
compare-22 compare-23 bench: export XDG_CACHE_HOME = $(CURDIR)/target/cache
endif

# Usage: $(call require_programs,PROGRAMS)
require_programs = @for program in $(1); do command -v $$program >/dev/null || \
    { echo "error: $$program is not on the PATH; .ci/run shows how to install it" >&2; exit 1; }; done
RELEASE_PROGRAMS = llc opt clang ld.lld llvm-as llvm-config llvm-nm llvm-objdump

.PHONY: build test lint compare compare-22 compare-23 fuzz bench check-install tables llvm-names

build:
	cargo build --release --bin runner

test:
	cargo test --workspace

# clippy does not link, so CUSTOM_LIBFUZZER_PATH only skips the build of libFuzzer.
lint: $(LINTERS)/ruff
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo fmt --manifest-path mir-tests/fuzz/Cargo.toml --check
	CUSTOM_LIBFUZZER_PATH=$(CURDIR)/unused.a cargo clippy --manifest-path mir-tests/fuzz/Cargo.toml --target-dir target -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps
	cd $(TOOLS) && $(LINTERS)/ruff check && $(LINTERS)/ruff format --check && $(LINTERS)/mypy .

$(LINTERS)/ruff:
	python3 -m venv target/linters
	$(LINTERS)/pip install --quiet ruff==0.17.8 mypy==2.5.0

compare: compare-22 compare-23

compare-22: export LLC = llc-22
compare-22: build
	$(call require_programs,$(RELEASE_PROGRAMS:=-22))
	$(PYTHON)/test_harness.py
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 99.9 none
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 99.5 dead-mi-elimination
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 98 si-fix-sgpr-copies si-shrink-instructions
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 95 machine-cse
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 90 si-fold-operands
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 97 $(SSA_PASSES) $(POST_RA_PASSES)
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 93 llc-ssa
	$(PYTHON)/check_input_mutations.py $(SAMPLE) $(if $(SAMPLE),--mutation-count 500) $(INPUTS) --min-agreement 97
	cargo test --workspace --test verify -- --ignored
	$(PYTHON)/check_test_tools.py filecheck
	$(PYTHON)/check_interpreter.py $(SAMPLE)
	$(PYTHON)/test_final_code.py
	$(PYTHON)/check_encodings.py $(SAMPLE) $(FUNCTION_COUNT)
	$(PYTHON)/check_results.py $(SAMPLE)
	$(PYTHON)/check_results.py $(SAMPLE) --cpu=gfx803 --strict
	$(PYTHON)/check_equiv.py $(SAMPLE) $(INPUTS) llc-passes
	$(PYTHON)/check_equiv.py --quick mutations
	$(PYTHON)/test_pseudocode.py
	$(PYTHON)/check_pseudocode.py $(SAMPLE)
	$(PYTHON)/check_proofs.py $(SAMPLE)
	$(PYTHON)/count_missed_optimizations.py $(SAMPLE) $(INPUTS)
	$(PYTHON)/check_peepholes.py $(SAMPLE) $(INPUTS) errors
	$(PYTHON)/code_quality.py $(SAMPLE)
	$(PYTHON)/code_quality.py $(SAMPLE) --mir
	$(PYTHON)/abs_sat_matrix.py
	$(PYTHON)/check_compile.py $(SAMPLE) $(INPUTS)
	$(PYTHON)/check_triage.py $(SAMPLE)
	$(PYTHON)/check_plugin_flags.py
	$(PYTHON)/check_explore.py $(SAMPLE) html-report enumeration ir-input
ifneq ($(LLVM_TESTS),)
	$(PYTHON)/check_test_tools.py filecheck $(LLVM_TESTS) --mutation-count 8
	$(PYTHON)/check_equiv.py mutations si-shrink-instructions --filter '$(MUTATED_KERNELS)'
endif

# Omits the HIP checks of check_plugin_flags.py, because the clang-23 of .ci/run lacks the offload tools.
compare-23: export LLC = llc-23
compare-23: build
	$(call require_programs,$(RELEASE_PROGRAMS:=-23))
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 99.9 none
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 97 $(LLVM_PASSES)
	$(PYTHON)/compare_with_llc.py $(SAMPLE) $(INPUTS) --min-agreement 90 $(SSA_PASSES) $(POST_RA_PASSES) llc-ssa
	$(PYTHON)/check_encodings.py $(SAMPLE) $(FUNCTION_COUNT)
	$(PYTHON)/check_results.py $(SAMPLE) $(FUNCTION_COUNT)
	$(PYTHON)/check_equiv.py $(SAMPLE) $(INPUTS) llc-passes
	$(if $(SAMPLE),,$(PYTHON)/check_peepholes.py $(INPUTS) errors)
	$(PYTHON)/code_quality.py $(SAMPLE)
	$(PYTHON)/abs_sat_matrix.py
	$(PYTHON)/check_compile.py $(SAMPLE) $(INPUTS)
	$(PYTHON)/check_triage.py $(SAMPLE) kernels
	$(PYTHON)/check_plugin_flags.py clang make llc failures

fuzz:
	cargo run --release --bin random-functions -- --count 100000
	cargo run --release --bin runner -- fuzz --min-applications=1000 mir-tests
	mir-tests/fuzz/run $(FUZZ_SECONDS)

# Runs every benchmark, then fails if any of them failed or missed its threshold.
bench: build
	@failures=; \
	for benchmark in $(BENCHMARKS); do \
	    echo "$(PYTHON)/$$benchmark"; \
	    $(PYTHON)/$$benchmark || failures="$$failures\n  $$benchmark"; \
	done; \
	[ -z "$$failures" ] || { printf 'failed benchmarks:%b\n' "$$failures" >&2; exit 1; }

check-install:
	$(TOOLS)/check-install

# Writes the table of LLVM_CONFIG's release. Requires that release's static libraries, clang-22 and lld-22.
# The layout of LLVM's scheduling classes depends on NDEBUG, so the generator must match the libraries.
tables:
	$(call require_programs,$(LLVM_CONFIG) $(CLANGXX))
	mkdir -p target
	$(CLANGXX) -O1 $$($(LLVM_CONFIG) --cxxflags) -fuse-ld=lld mir/tables/generate.cpp -o target/generate-tables \
	    $$($(LLVM_CONFIG) --assertion-mode | sed 's/ON//; s/OFF/-DNDEBUG/') \
	    $$($(LLVM_CONFIG) --link-static --ldflags --libs amdgpucodegen amdgpuasmparser) -lz -l:libzstd.so.1
	target/generate-tables $$($(LLVM_CONFIG) --libdir)/libLLVMAMDGPUAsmParser.a > target/table.txt
	mv target/table.txt mir/tables/llvm-$$($(LLVM_CONFIG) --version | cut -d. -f1).txt

llvm-names:
	mkdir -p target
	CLANGXX=$(CLANGXX) runner/llvm-names/generate $(LLVM_RELEASE) > target/llvm-names.txt
	mv target/llvm-names.txt runner/llvm-names/names.txt
