load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("crash/format"))

core_library(
    name = "format",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//base/os"],
)
