load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

cc_library(
    name = "recording",
    testonly = True,
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    copts = WARNINGS,
    data = [
        "//cli:tree",
        "//tests/profile/workloads:programs",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//:unspool_shared",
        "//profile/collect",
        "//profile/format",
        "//tests/support:command",
    ],
)

_PERF_MAP_TAGS = [
    # Sandboxes number their processes alike, so perf maps would collide.
    "no-sandbox",
    # A sanitized library cannot be preloaded into a program that is not.
    "no_sanitize",
]

unspool_test(
    name = "record_test",
    size = "medium",
    data = ["//tests/profile/workloads:jits"],
    tags = _PERF_MAP_TAGS,
    deps = [":recording"],
)

unspool_test(
    name = "runtimes_test",
    size = "medium",
    tags = _PERF_MAP_TAGS,
    deps = [":recording"],
)

unspool_test(
    name = "api_test",
    size = "medium",
    deps = [
        ":recording",
        "//:profile",
        "//tests/profile/workloads:spin",
        "//tests/support",
    ],
)

unspool_test(
    name = "formats_test",
    size = "medium",
    srcs = [
        "formats_test.cc",
        "report_test.cc",
    ],
    deps = [":recording"],
)

unspool_test(
    name = "other_tools_test",
    size = "medium",
    data = ["heap_and_locks.go"],
    deps = [
        ":recording",
        "@unspool_system//:protozero",
    ],
)

unspool_test(
    name = "output_file_test",
    # In the sandbox there is one user.
    tags = ["no-sandbox"],
    deps = [":recording"],
)

unspool_test(
    name = "parts_test",
    deps = [
        "//:unspool_shared",
        "//profile/collect",
        "//profile/format",
    ],
)

unspool_test(
    name = "missing_time_test",
    size = "medium",
    data = ["//tests/profile/workloads:unsampled"],
    tags = ["no_sanitize"],
    deps = [
        ":recording",
        "//:profile",
        "//cli/record",
        "//tests/profile/workloads:spin",
    ],
)

unspool_test(
    name = "names_test",
    size = "medium",
    data = ["//tests/profile/workloads:loaders"],
    tags = _PERF_MAP_TAGS,
    deps = [":recording"],
)
