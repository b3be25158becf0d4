load("//bazel:demangler.bzl", "demangler")
load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = later_layers("base/text"))

core_library(
    name = "text",
    srcs = glob(
        ["*.cc"],
        exclude = ["demangle.cc"],
    ),
    hdrs = glob(["*.h"]),
    # Libraries other than the core take only the files that they need.
    joined = False,
    deps = ["//base"],
)

core_library(
    name = "demangle",
    srcs = [
        "demangle.cc",
        "gcc_demangler.o",
    ],
    hdrs = [],
    deps = [":text"],
)

demangler(
    name = "gcc_demangler",
    out = "gcc_demangler.o",
)
