load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("base/sync"))

core_library(
    name = "sync",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Libraries other than the core take only the files that they need.
    joined = False,
    deps = ["//base/memory"],
)
