load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("symbolize"))

# It reaches the core only through the public headers, so that a process has one
# JIT registry.
host_library(
    name = "symbolize",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["api.cc"],
    ),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//base/text:demangle",
        "//elf",
        "//include",
        "@unspool_system//:absl",
        "@unspool_system//:libdwarf",
        "@unspool_system//:lzma",
        "@unspool_system//:zlib",
        "@unspool_system//:zstd",
    ],
)

host_library(
    name = "api",
    hdrs = [],
    deps = [":symbolize"],
    alwayslink = True,
)
