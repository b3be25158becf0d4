load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "WARNINGS", "test_library")

package(
    default_testonly = True,
    default_visibility = ["//tests/interpose/preload:__pkg__"],
)

# A sanitized library cannot be preloaded into a program that is not.
TAGS = ["no_sanitize"]

test_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    tags = TAGS,
    deps = [
        "//tests/crash/scenarios:scenario",
        "//tests/profile/workloads:spin",
        "//tests/support:seccomp",
    ],
)

[cc_binary(
    name = name,
    srcs = srcs,
    copts = WARNINGS + ["-O1"],
    linkopts = [
        "-pthread",
        # The loader's resolver would not fit the smallest stacks.
        "-Wl,-z,now",
    ],
    tags = TAGS,
    deps = [":program"],
) for name, srcs in {
    "crashing": ["crashes.cc"],
    "healthy": [
        "descriptors.cc",
        "processes.cc",
        "signals.cc",
        "stacks.cc",
        "threads.cc",
    ],
    "measuring": ["memory.cc"],
}.items()]
