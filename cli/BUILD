load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@unspool_system//:flags.bzl", "STATIC_ABSL")
load("//bazel:rules.bzl", "WARNINGS", "by_cpu", "host_library")
load("//bazel:tree.bzl", "tree")

package(default_visibility = [
    ":__subpackages__",
    "//bench:__subpackages__",
    "//fuzz:__subpackages__",
    "//tests:__subpackages__",
])

host_library(
    name = "terminal",
    deps = [
        "//base/sync",
        "@unspool_system//:absl",
    ],
)

cc_library(
    name = "command_interface",
    hdrs = ["command.h"],
    deps = ["//base"],
)

host_library(
    name = "command",
    # CLI11 is slow to optimise, and runs once.
    copts = [
        "-O0",
        "-g0",
    ],
    deps = [
        ":terminal",
        "//base",
        "@unspool_system//:cli11",
    ],
)

host_library(
    name = "launch",
    srcs = [
        "launch.cc",
        "program_file.cc",
        "signal_witness.cc",
    ],
    hdrs = [
        "dump_signal.h",
        "launch.h",
        "program_file.h",
        "sighting.h",
        "signal_witness.h",
    ],
    deps = [
        ":command_interface",
        "//base/sync",
        "//elf",
        "//interpose/preload:variables",
        "@unspool_system//:absl",
    ],
)

cc_binary(
    name = "signal-witness",
    srcs = [
        "sighting.h",
        "signal_witness_main.cc",
    ],
    copts = WARNINGS,
)

cc_binary(
    name = "unspool",
    srcs = ["main.cc"],
    copts = WARNINGS,
    linkopts = [
        "-Wl,-rpath,$$ORIGIN/../lib",
        "-Wl,-rpath,$$ORIGIN/../lib/unspool",
    ] + STATIC_ABSL,
    deps = [
        ":run",
        "//:unspool_shared",
        "//cli/record",
        "//cli/report",
        "//cli/stack",
        "//cli/symbolize",
        "//symbolize",
    ] + by_cpu(x86_64 = ["//cli/inspect"]) + [
        # Last, or the linker would keep its unoptimised copies of std::string's functions.
        ":command",
    ],
)

# What ./dev install copies. The command runs from here: tree/bin/unspool.
tree(
    name = "tree",
    folders = {
        ":signal-witness": "lib/unspool",
        ":unspool": "bin",
        "//:libunspool.so.0": "lib",
        "//:libunspool_backtrace.so.0": "lib",
        "//:libunspool_exceptions.so.0": "lib",
        "//:exceptions_archive": "lib",
        "//:static": "lib",
        "//:symbolize_static": "lib",
        "//:static_with_zydis": "lib",
        "//:libunspool_intel_jit.so.0": "lib",
        "//:libunspool_libunwind.so.0": "lib",
        "//:libunspool_unwind_backtrace.so.0": "lib",
        "//:libunspool_profile.so.0": "lib",
        "//:libunspool_register_frame.so.0": "lib",
        "//:libunspool_remote.so.0": "lib",
        "//:libunspool_symbolize.so.0": "lib",
        "//:libunspool_threads.so.0": "lib",
        "//interpose/heap:libunspool_heap.so": "lib/unspool",
        "//interpose/loads:libunspool_loads.so": "lib/unspool",
        "//interpose/preload:libunspool_preload.so": "lib/unspool",
        "@unspool_system//:notices": "lib/unspool",
        "@unspool_system//:bundled_libdwarf": "lib/unspool",
    },
    visibility = ["//visibility:public"],
)

host_library(
    name = "input_file",
    deps = ["@unspool_system//:absl"],
)

host_library(
    name = "run",
    deps = [
        ":command_interface",
        ":launch",
        ":terminal",
        "//include",
        "//interpose/preload:variables",
    ],
)
