load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("remote/proc"))

host_library(
    name = "proc",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//remote",
        "//symbolize",
        "@unspool_system//:absl",
    ],
)
