load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("jitreg/gdb"))

core_library(
    name = "gdb",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//jitreg",
        "//jitreg/object",
    ],
)
