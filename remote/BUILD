load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("remote"))

# It holds a walker of its own, and needs neither the core nor abseil.
host_library(
    name = "remote",
    srcs = glob(
        [
            "*.cc",
            "*/thread_registers.cc",
        ],
        exclude = ["api.cc"],
    ),
    hdrs = glob(["*.h"]),
    # AddressSpace has no type information to derive from.
    copts = ["-fno-rtti"],
    deps = [
        "//analysis:decoder",
        "//unwind",
    ],
)

host_library(
    name = "api",
    hdrs = [],
    deps = [":remote"],
    alwayslink = True,
)
