load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("profile/collect"))

# From samples to a profile.
host_library(
    name = "collect",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//jitreg/perf:map",
        "//profile",
        "//profile/heap:hook_table",
        "//profile/inside:protocol",
        "//remote/proc",
    ],
)
