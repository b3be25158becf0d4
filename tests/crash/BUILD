load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

cc_library(
    name = "report",
    testonly = True,
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    copts = WARNINGS,
    data = [
        "//cli:tree",
        "//tests/crash/scenarios:linked",
        "//tests/crash/scenarios:unmodified",
        "//tests/crash/scenarios:with_llvm",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support:command",
        "@unspool_system//:json",
    ],
)

unspool_test(
    name = "causes_test",
    size = "medium",
    deps = [":report"],
)

unspool_test(
    name = "handler_test",
    size = "medium",
    deps = [
        ":report",
        "//:unspool_shared",
    ],
)

unspool_test(
    name = "destination_test",
    deps = [":report"],
)

unspool_test(
    name = "rivals_test",
    deps = [":report"],
)

unspool_test(
    name = "confinement_test",
    # Bazel's sandbox has only one user.
    tags = ["no-sandbox"],
    deps = [
        ":report",
        "//:profile_shared",
    ],
)

unspool_test(
    name = "sanitizer_test",
    tags = ["no_sanitize"],
    deps = [":report"],
)

unspool_test(
    name = "context_test",
    size = "medium",
    deps = [":report"],
)

unspool_test(
    name = "text_test",
    tags = ["no_sanitize"],
    deps = [":report"],
)

unspool_test(
    name = "capture_thread_test",
    deps = [
        "//:unspool",
        "//tests/support",
    ],
)
