load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("jitreg/perf"))

# The readers alone, with no registry, for the files of other processes too.
core_library(
    name = "map",
    srcs = [
        "jitdump_cfi.cc",
        "jitdump_reader.cc",
        "map_reader.cc",
        "map_scan.cc",
        "perf_file.cc",
    ],
    hdrs = glob(["*.h"]),
    deps = ["//jitreg"],
)

core_library(
    name = "perf",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "jitdump_cfi.cc",
            "jitdump_reader.cc",
            "map_reader.cc",
            "map_scan.cc",
            "perf_file.cc",
        ],
    ),
    hdrs = [],
    deps = [
        ":map",
        "//jitreg/registry",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)
