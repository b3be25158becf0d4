load("//bazel:rules.bzl", "core_library")

package(default_visibility = [
    "//:__pkg__",
    "//interpose:__subpackages__",
])

core_library(
    name = "next_unwinder_header",
    srcs = [],
    hdrs = ["next_unwinder.h"],
    deps = [],
)

# The preload defines its own.
core_library(
    name = "next_unwinder",
    srcs = ["next_unwinder.cc"],
    hdrs = [],
    linkopts = [
        "-ldl",
        # A C program would not load it otherwise, and exceptions must bind to
        # the unwinder that is forwarded to.
        "-Wl,--push-state,--no-as-needed,-l:libgcc_s.so.1,--pop-state",
    ],
    deps = [":next_unwinder_header"],
    alwayslink = True,
)

core_library(
    name = "function_bounds",
    srcs = ["function_bounds.cc"],
    hdrs = ["function_bounds.h"],
    deps = ["//unwind/modules"],
)
