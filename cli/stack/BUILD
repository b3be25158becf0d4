load("//bazel:rules.bzl", "host_library")

host_library(
    name = "stack",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//cli:__pkg__",
        "//fuzz:__pkg__",
    ],
    deps = [
        "//cli/symbolize:isolated_symbolizer",
        "//crash/gather",
        "//remote/core",
        "//remote/proc",
    ],
)
