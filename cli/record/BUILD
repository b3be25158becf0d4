load("//bazel:rules.bzl", "host_library")

host_library(
    name = "record",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//cli:__pkg__",
        "//cli/report:__pkg__",
        "//tests/profile:__pkg__",
    ],
    deps = [
        "//cli:command_interface",
        "//cli:launch",
        "//cli:terminal",
        "//cli/symbolize:isolated_symbolizer",
        "//profile/calls",
        "//profile/format",
        "//profile/heap:hook_table",
    ],
)
