load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("unwind/jit"))

core_library(
    name = "jit",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//jitreg/gdb",
        "//unwind:address_space",
    ],
)
