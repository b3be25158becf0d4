load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("crash/gather"))

# What makes a report of any address space.
core_library(
    name = "gather",
    srcs = glob([
        "*.cc",
        "*/*.cc",
    ]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base/text:demangle",
        "//crash/format",
        "//jitreg/perf:map",
        "//unwind",
    ],
)
