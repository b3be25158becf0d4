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
    deps = ["//tests/no_cfi:agreement"],
)

bench_program(
    name = "symbolize_bench",
    data = ["//cli:tree"],
    deps = ["//tests/symbolize:oracle"],
)

bench_program(
    name = "heaptrack_bench",
    data = ["//cli:tree"],
    deps = ["//tests/support:command"],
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
        "//profile/sampler:protocol",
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

genrule(
    name = "call_chain_source",
    srcs = ["call_chain.awk"],
    outs = ["call_chain.cc"],
    cmd = "awk -f $< > $@",
    tags = ["manual"],
)

call_chain(
    name = "frame_pointer_chain",
    copts = ["-fno-omit-frame-pointer"],
    function = "LinksWithFramePointers",
)

call_chain(
    name = "frameless_chain",
    copts = ["-fomit-frame-pointer"],
    function = "LinksWithoutFramePointers",
)
