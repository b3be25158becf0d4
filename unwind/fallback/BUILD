load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("unwind/fallback"))

core_library(
    name = "fallback",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//unwind/runtimes"],
)
