load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "WARNINGS")
load(":rules.bzl", "bench_library", "bench_program", "call_chain")

package(default_visibility = [":__subpackages__"])

# ./dev bench runs every NAME_bench.cc in this folder and those in it.

bench_program(
    name = "capture_bench",
    deps = [":capture_suite"],
)

bench_program(
    name = "capture_unprepared_bench",
    deps = [":capture_suite"],
)

bench_program(
    name = "scaling_bench",
    data = [
        ":libframeless_chain.so",
        ":libshort_chain.so",
    ],
    deps = [
        ":moved_chain",
        ":sampler",
    ],
)

bench_program(
    name = "programs_bench",
    data = [":libcapture_probe.so"],
    deps = [
        ":allocating_programs",
        ":chart",
    ],
)

cc_binary(
    name = "libcapture_probe.so",
    srcs = ["capture_probe.cc"],
    copts = WARNINGS + ["-O2"],
    linkshared = True,
    tags = ["manual"],
    deps = ["//:unspool_shared"],
)

bench_program(
    name = "jit_bench",
    deps = [
        ":footprint",
        "//tests/jitreg:generated_code",
    ],
)

bench_program(
    name = "prepare_bench",
    deps = [":footprint"],
)

bench_program(
    name = "analysis_agreement_bench",
    deps = ["//tests/unwind/fallback:agreement"],
)

bench_program(
    name = "symbolize_bench",
    data = ["//cli:tree"],
    deps = ["//tests/symbolize:oracle"],
)

bench_program(
    name = "calls_bench",
    data = ["//cli:tree"],
    deps = ["//tests/support:command"],
)

bench_program(
    name = "heap_bench",
    data = ["//cli:tree"],
    deps = [":allocating_programs"],
)

bench_program(
    name = "heaptrack_bench",
    data = ["//cli:tree"],
    deps = [":allocating_programs"],
)

bench_program(
    name = "stand_in_bench",
    data = ["//cli:tree"],
    deps = [
        ":allocating_programs",
        ":short_chain",
    ],
)

bench_program(
    name = "stack_bench",
    data = ["//cli:tree"],
    deps = [
        ":short_chain",
        "//tests/support:command",
    ],
)

bench_program(
    name = "growth_bench",
    data = ["//cli:tree"],
    deps = ["//tests/jitreg/perf:fixtures"],
)

bench_program(
    name = "profile_bench",
    data = [
        ":profile_workload",
        "//cli:tree",
    ],
    deps = ["//tests/support:command"],
)

cc_binary(
    name = "profile_workload",
    srcs = ["profile_workload.cc"],
    copts = WARNINGS + ["-O2"],
    tags = ["manual"],
    deps = [
        "//profile/inside:protocol",
        "@unspool_system//:sqlite",
    ],
)

bench_library(name = "harness")

bench_library(
    name = "footprint",
    deps = [":harness"],
)

bench_library(
    name = "walkers",
    deps = [
        ":harness",
        "@unspool_system//:absl_stacktrace",
    ],
)

bench_library(
    name = "sampler",
    deps = [
        ":frame_pointer_chain",
        ":frameless_chain",
        ":walkers",
    ],
)

bench_library(
    name = "capture_suite",
    deps = [":sampler"],
)

bench_library(name = "chart")

bench_library(
    name = "allocating_programs",
    deps = ["//tests/support:command"],
)

bench_library(
    name = "moved_chain",
    deps = [
        ":frameless_chain",
        ":harness",
    ],
)

[genrule(
    name = "call_chain_%d" % count,
    srcs = ["call_chain.awk"],
    outs = ["call_chain_%d.cc" % count],
    cmd = "awk -v count=%d -f $< > $@" % count,
    tags = ["manual"],
) for count in [
    16,
    4096,
]]

call_chain(
    name = "frame_pointer_chain",
    count = 4096,
    has_frame_pointers = True,
)

call_chain(
    name = "frameless_chain",
    count = 4096,
)

call_chain(
    name = "short_chain",
    count = 16,
)

bench_program(
    name = "throw_bench",
    data = [
        "throw_workload.cc",
        "//cli:tree",
        "//include:files",
    ],
    deps = ["//tests/support:command"],
)

bench_program(
    name = "perf_data_bench",
    data = ["//cli:tree"],
    deps = [":allocating_programs"],
)
