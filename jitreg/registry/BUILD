load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("jitreg/registry"))

core_library(
    name = "registry",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//jitreg",
        "//jitreg/object",
    ],
    # Nothing in libunspool.so refers to its public calls.
    alwayslink = True,
)
