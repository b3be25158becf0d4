load("//bazel:rules.bzl", "host_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//fuzz:__subpackages__",
    "//tests:__subpackages__",
])

host_library(
    name = "isolated_symbolizer",
    srcs = [
        "debuginfod.cc",
        "isolated_symbolizer.cc",
        "wire.cc",
    ],
    hdrs = [
        "debuginfod.h",
        "isolated_symbolizer.h",
        "symbol_options.h",
        "wire.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        "//cli:command_interface",
        "//cli:terminal",
        "//crash/format",
        "//symbolize",
        "@unspool_system//:absl",
    ],
)

host_library(
    name = "symbolize",
    srcs = [
        "addresses.cc",
        "commands.cc",
        "json_report.cc",
        "report_lookup.cc",
        "saved_report.cc",
        "text_report.cc",
    ],
    hdrs = [
        "addresses.h",
        "commands.h",
        "json_report.h",
        "report_lookup.h",
        "saved_report.h",
        "text_report.h",
    ],
    deps = [
        ":isolated_symbolizer",
        "//cli:input_file",
        "@unspool_system//:json",
    ],
)
