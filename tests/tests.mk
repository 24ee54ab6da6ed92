# Included by the Makefile. Programs to trace are built into $(PROGRAMS); one that has an
# #ifdef FIXED is built a second time, as NAME_fixed.
PROGRAMS := $(BUILD)/tests/programs
JOBS ?= $(shell nproc)
.PHONY: test-programs run-unit run-scripts test-sanitize fuzz mutation generated bench lint

SOURCES := $(filter-out samples/torch_extension.cu tests/programs/workarounds.cu tests/programs/omissions.cu, \
    $(wildcard kernels/*.cu samples/*.cu tests/cases/*.cu tests/programs/*.cu))
ifeq ($(wildcard $(CUDA_INCLUDE)/cublas_v2.h),)
SOURCES := $(filter-out tests/programs/blas.cu tests/programs/library.cu,$(SOURCES))
endif
names = $(addprefix $(PROGRAMS)/,$(basename $(notdir $1)))
BUILDS := $(call names,$(SOURCES)) $(addsuffix _fixed,$(call names,$(shell grep -l FIXED $(SOURCES)))) \
    $(addprefix $(PROGRAMS)/,linked runtime_per_thread graphs_per_thread packed_unoptimised softmax_fast softmax_debug static \
        functions_fast functions_unoptimised slips_debug workarounds_debug omissions_debug elsewhere_debug)
vpath %.cu $(sort $(dir $(SOURCES)))

ARCH := -arch=compute_90
BUILD_PROGRAM = mkdir -p $(@D) && $(NVCC) $$($(BUILD)/bin/tigertail flags) $(ARCH) -w $(filter %.cu,$^) -o $@
$(BUILDS): trace/tigertail.h | $(PRODUCT)
$(addprefix $(PROGRAMS)/,hgemm_hopper pipeline_faults clusters stranded): kernels/hopper.cuh
$(call names,$(wildcard kernels/*.cu) naive): kernels/harness.cuh
$(PROGRAMS)/%: %.cu
	$(BUILD_PROGRAM)
$(PROGRAMS)/%_fixed: %.cu
	$(BUILD_PROGRAM) -DFIXED
$(PROGRAMS)/blas $(PROGRAMS)/library: $(PROGRAMS)/%: %.cu
	$(BUILD_PROGRAM) -lcublas
$(addprefix $(PROGRAMS)/,hopper hgemm_hopper pipeline_faults clusters stranded wgmma_forms tma_forms): ARCH := -gencode=arch=compute_90a,code=compute_90a
$(PROGRAMS)/linked: ARCH := -arch=sm_90
$(PROGRAMS)/linked: $(wildcard tests/programs/linked/*.cu)
	$(BUILD_PROGRAM) -rdc=true
$(addprefix $(PROGRAMS)/,runtime runtime_per_thread graphs graphs_per_thread): tests/programs/checks.cuh
$(PROGRAMS)/%_per_thread: %.cu
	$(BUILD_PROGRAM) --default-stream per-thread
$(PROGRAMS)/packed_unoptimised: packed.cu
	$(BUILD_PROGRAM) --Ofast-compile=max
$(PROGRAMS)/softmax_fast: softmax.cu
	$(BUILD_PROGRAM) --use_fast_math
# Before sm_89, FP8 is converted by work on its bits.
$(PROGRAMS)/functions_fast: ARCH := -arch=compute_80
$(PROGRAMS)/functions_fast: functions.cu
	$(BUILD_PROGRAM) --use_fast_math
$(PROGRAMS)/functions_unoptimised: functions.cu
	$(BUILD_PROGRAM) --Ofast-compile=max
$(PROGRAMS)/%_debug: %.cu
	$(BUILD_PROGRAM) -G 2>/dev/null
# As nvcc builds by default: a static cudart, its usual architecture, and no line info.
$(PROGRAMS)/static: sgemm_tiled.cu
	mkdir -p $(@D) && $(NVCC) -DTIGERTAIL -Itrace $< -o $@

$(BUILD)/objects/tests/%.o: INCLUDES += -Itests
TEST_LIBS = $(CHECK_LIBS) $(LIBS) $(DEPS_FOLDERS:%=-Wl,-rpath,'$(CURDIR)/%') \
    -Wl,-rpath,'$$ORIGIN/../lib/tigertail'
SUPPORT := $(call objects,tests/support)
$(BUILD)/tests/unit: $(call objects,tests/unit) $(SUPPORT) $(call objects,src/agent src/agent/cpu) $(CORE)
	@mkdir -p $(@D)
	$(LINK) $(filter-out %/refusals.o,$^) $(TEST_LIBS) -o $@
$(BUILD)/tests/scripts $(BUILD)/tests/mutation $(BUILD)/tests/bench: \
        $(BUILD)/tests/%: $(BUILD)/objects/tests/%.o $(SUPPORT) $(CORE)
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBS) -o $@

TEST_ENVIRONMENT = ROOT='$(CURDIR)' BUILT='$(abspath $(BUILD))' NVCC='$(abspath $(NVCC))' \
    PROGRAMS='$(abspath $(PROGRAMS))' PATH="$$PATH:$(CURDIR)/.deps/usr/bin:$(CURDIR)/.deps/conda/bin"
BACKEND := cpu
test-programs: all $(BUILDS) $(addprefix $(BUILD)/tests/,unit scripts mutation bench)
include tests/driver/driver.mk
run-unit run-scripts: run-%: test-programs
	$(TEST_ENVIRONMENT) BACKEND=$(BACKEND) $(BUILD)/tests/$*

# Each file of tests/scripts is a job of its own, and the slowest start first.
SLOW_SCRIPTS := python triton triton_trials manual functions diff agent
SCRIPTS := $(basename $(notdir $(wildcard tests/scripts/*.test)))
SUITES := run-unit $(addprefix suite-,$(filter $(SCRIPTS),$(SLOW_SCRIPTS)) $(filter-out $(SLOW_SCRIPTS),$(SCRIPTS)))
suite-%: test-programs
	$(TEST_ENVIRONMENT) BACKEND=$(BACKEND) CK_RUN_SUITE=$* $(BUILD)/tests/scripts

# Many tests wait for a timeout, so one more job keeps the cores busy. Jobs on a GPU take turns at
# it, which would stretch their timeouts.
test:
	@$(MAKE) --no-print-directory -s -k -j$$(($(JOBS) + 1)) -Otarget $(SUITES)
test-gpu:
	@$(MAKE) --no-print-directory -s -j$(JOBS) test-programs
	@$(MAKE) --no-print-directory -s -k -j3 -Otarget $(SUITES) BACKEND=gpu

# This builds everything again, as pip does for a user.
.PHONY: test-install
test-install:
	NVCC='$(abspath $(NVCC))' tests/install

# The sanitizer's library must be loaded ahead of the CPU backend in each traced program. It
# makes each dlopen its own, which then misses the command's run path.
sanitized = LD_LIBRARY_PATH=$(abspath $(BUILD))/$1/lib/tigertail$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
    $(MAKE) --no-print-directory -s -j$(JOBS) -Otarget BUILD=$(BUILD)/$1 PROGRAMS=$(PROGRAMS) \
    CFLAGS='-O1 -g -fsanitize=$2 -fno-sanitize-recover=all' SANITIZER=$$($(CC) -print-file-name=lib$1.so)
test-sanitize: test-programs
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 $(call sanitized,asan,address$(comma)undefined) \
	    $(filter-out suite-triton suite-triton_trials,$(SUITES))
	TSAN_OPTIONS=halt_on_error=1 CK_RUN_SUITE=slices $(call sanitized,tsan,thread) run-unit suite-diff
comma := ,

MUTANTS ?= 200
mutation: test-programs
	$(TEST_ENVIRONMENT) BACKEND=$(BACKEND) JOBS=$(JOBS) $(BUILD)/tests/mutation $(MUTANTS) $(KERNEL)

COUNT ?= 200
SEED ?= 0
generated: all
	python3 -B tests/generator --tigertail $(BUILD)/bin/tigertail --nvcc $(NVCC) --keep $(BUILD)/failures \
	    --backend $(BACKEND) --jobs $(JOBS) --count $(COUNT) --seed $(SEED)

bench: test-programs $(PROGRAMS)/timed $(PROGRAMS)/timed_printf
	$(TEST_ENVIRONMENT) REPEATS=$(REPEATS) $(BUILD)/tests/bench $(ROWS)
$(PROGRAMS)/timed $(PROGRAMS)/timed_printf: ARCH := -arch=sm_90
$(PROGRAMS)/timed $(PROGRAMS)/timed_printf: tests/bench/timed.cu kernels/sgemm_register.cu | $(PRODUCT)
	mkdir -p $(@D) && $(NVCC) $$($(BUILD)/bin/tigertail flags) $(ARCH) -O2 -w $< -o $@ $(if $(filter %printf,$@),-DWITH_PRINTF)

# One libFuzzer program serves every parser; FUZZ_TARGET picks one.
FUZZ_RUNS ?= 20000
FUZZED := $(wildcard $(addprefix src/,base/*.c ptx/*.c instrument/*.c model/*.c meaning/*.c request/*.c store/*.c reference/*.c executor/*.c \
    interpreter/*.c protocol/channel.c session/launch_*.c replay/ranges.c replay/regions.c))
$(BUILD)/tests/fuzz: tests/fuzz/fuzz.c $(FUZZED) $(ROUTINES) | $(LIB)/.bundled
	@mkdir -p $(@D)
	clang -std=c11 $(INCLUDES) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	    -Wa,-I$(BUILD)/generated -Wa,-Itrace -I$(BUILD)/generated $(filter %.c,$^) $(DEPS_LDFLAGS) $(LIBS) \
	    -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/tigertail' -o $@
fuzz: $(BUILD)/tests/fuzz
	NVCC='$(NVCC)' tests/fuzz/run $(BUILD) $(FUZZ_RUNS)

lint: $(BUILD)/generated/runtime_calls.def $(BUILD)/generated/runtime_errors.def $(BUILD)/generated/built_with.h
	scripts/setup lint
	scripts/lint $(CUDA_INCLUDE) -std=c11 -Itests $(INCLUDES)
