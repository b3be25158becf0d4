load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:precompiled_header.bzl", "precompiled_header")
load("//bazel:rules.bzl", "WARNINGS", "test_library")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

# Each user adds //:unspool or //:unspool_shared, whichever it tests.
test_library(
    name = "support",
    srcs = [
        "aarch64/machine.cc",
        "fiber.cc",
        "library.cc",
        "process.cc",
        "signals.cc",
        "trace.cc",
        "x86_64/machine.cc",
        "x86_64/single_step.cc",
        "x86_64/system_calls.cc",
    ],
    hdrs = [
        "fiber.h",
        "library.h",
        "machine.h",
        "process.h",
        "signals.h",
        "single_step.h",
        "system_calls.h",
        "trace.h",
    ],
    # Much of this runs after every instruction of a workload.
    copts = ["-O1"],
    deps = [
        ":seccomp",
        "//include",
    ],
)

cc_library(
    name = "seccomp",
    hdrs = [
        "check.h",
        "seccomp.h",
    ],
)

cc_library(
    name = "command",
    testonly = False,
    srcs = [
        "child.cc",
        "command.cc",
    ],
    hdrs = [
        "child.h",
        "command.h",
        "source_line.h",
    ],
    copts = WARNINGS,
    # It leads to the checkout.
    data = ["command.h"],
    linkstatic = True,
)

cc_library(
    name = "isolation",
    hdrs = ["isolation.h"],
    deps = [
        ":support",
        "//include",
        "@unspool_system//:gtest_main",
    ],
)

precompiled_header(
    name = "precompiled",
    src = "common.h",
    deps = ["@unspool_system//:gtest_main"],
)
