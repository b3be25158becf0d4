load("//bazel:gcc_demangler.bzl", "gcc_demangler")
load("//bazel:rules.bzl", "core_library")

package(default_visibility = ["//:__subpackages__"])

core_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["demangle.cc"],
    ),
    hdrs = glob([
        "*.h",
        "*/*.h",
        "*/*.inc",
    ]),
    # Libraries other than the core take a few files, and none with state.
    joined = False,
    linkopts = ["-pthread"],
    deps = ["//include"],
)

# What clone.h and own_action.h declare.
core_library(
    name = "machine_code",
    srcs = glob(["*/*.S"]),
    deps = [":base"],
)

exports_files(["address_range.h"])

core_library(
    name = "demangle",
    srcs = [
        "demangle.cc",
        "gcc_demangler.o",
    ],
    deps = [":base"],
)

gcc_demangler(
    name = "gcc_demangler",
    out = "gcc_demangler.o",
)
