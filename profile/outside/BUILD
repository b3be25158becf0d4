load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("profile/outside"))

# Samples that the kernel takes, live or from perf.data, and their unwinding.
host_library(
    name = "outside",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//profile/collect",
        "@unspool_system//:zstd",
    ],
)
