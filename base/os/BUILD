load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("base/os"))

core_library(
    name = "os",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Libraries other than the core take only the files that they need.
    joined = False,
    deps = ["//base/text"],
)

# What clone.h and own_action.h declare.
core_library(
    name = "machine_code",
    srcs = glob(["*/*.S"]),
    hdrs = [],
    deps = [":os"],
)
