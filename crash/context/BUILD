load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("crash/context"))

# What the program adds to its reports.
core_library(
    name = "context",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base/sync",
        "//crash/gather",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)
