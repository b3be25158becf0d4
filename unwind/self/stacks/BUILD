load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "WALK_COPTS", "core_library")

package(default_visibility = later_layers("unwind/self/stacks"))

# Whole stacks: those that walks remember, and those that have an ID.
core_library(
    name = "stacks",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = WALK_COPTS,
    deps = ["//unwind/self"],
)
