load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")
load("//tests/support:fixture.bzl", "fixture_library")

cc_library(
    name = "agreement",
    srcs = ["agreement.cc"],
    hdrs = ["agreement.h"],
    copts = WARNINGS + ["-O1"],
    linkopts = ["-ldl"],
    visibility = ["//bench:__pkg__"],
    deps = [
        "//analysis",
        "//analysis:decoder",
    ],
)

# Library name: (compiler, optimisation).
WORKLOADS = {
    "workload_gcc_O2": ("g++", "-O2"),
    "workload_gcc_Os": ("g++", "-Os"),
    "workload_clang_O2": ("clang++", "-O2"),
    "workload_clang_O0": ("clang++", "-O0"),
}

[fixture_library(
    name = name,
    src = "workload.cc",
    compiler = compiler,
    flags = [
        level,
        "-std=c++17 -s -fomit-frame-pointer",
        "-fno-exceptions -fno-asynchronous-unwind-tables -fno-unwind-tables",
        "-Wl,--no-ld-generated-unwind-info",
    ],
) for name, (compiler, level) in WORKLOADS.items()]

unspool_test(
    name = "single_step_test",
    size = "medium",
    srcs = [
        "single_step_test.cc",
        "x86_64/jit.cc",
        "x86_64/jit.h",
    ],
    data = WORKLOADS.keys(),
    deps = [
        "//:unspool_shared",
        "//tests/support",
        "//tests/unwind/fixtures",
        "@unspool_system//:asmjit",
        "@unspool_system//:crypto",
        "@unspool_system//:gmp",
        "@unspool_system//:pcre2",
    ],
)

fixture_library(
    name = "hand_written",
    src = "x86_64/hand_written.S",
    flags = [],
)

unspool_test(
    name = "capture_test",
    data = [":hand_written"],
    deps = [
        ":agreement",
        "//:unspool",
        "//analysis",
        "//tests/support",
        "//tests/unwind/fixtures",
    ],
)
