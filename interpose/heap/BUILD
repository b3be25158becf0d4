load("//bazel:rules.bzl", "core_library")
load("//interpose/preload:rules.bzl", "guest_library")

core_library(
    name = "heap",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # Or GCC would turn a hook into a call of itself.
    copts = ["-fno-builtin"],
    deps = [
        "//base",
        "//profile/heap:hook_table",
    ],
    alwayslink = True,
)

guest_library(
    name = "libunspool_heap.so",
    deps = [":heap"],
)
