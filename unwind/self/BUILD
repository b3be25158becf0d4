load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "WALK_COPTS", "core_library")

package(default_visibility = later_layers("unwind/self"))

core_library(
    name = "self",
    srcs = glob(["*.cc"]),
    hdrs = glob([
        "*.h",
        "*/*.h",
    ]),
    copts = WALK_COPTS,
    deps = [
        "//jitreg/registry",
        "//unwind",
    ],
    # It has a constructor, and a function that the registry calls.
    alwayslink = True,
)
