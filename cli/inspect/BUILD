load("//bazel:rules.bzl", "host_library")

host_library(
    name = "inspect",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//cli:__pkg__",
        "//fuzz:__pkg__",
    ],
    deps = [
        "//analysis",
        "//analysis:decoder",
        "//cli:command_interface",
        "//cli:input_file",
        "//cli:terminal",
        "//cli/symbolize:isolated_symbolizer",
        "//profile/calls",
        "//symbolize",
        "@unspool_system//:json",
    ],
)
