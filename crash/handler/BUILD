load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("crash/handler"))

core_library(
    name = "handler",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base/os:machine_code",
        "//crash/context",
        "//crash/gather",
        "//unwind/api",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)
