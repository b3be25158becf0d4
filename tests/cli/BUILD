load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")
load("//tests/support:fixture.bzl", "fixture_library")

unspool_test(
    name = "run_test",
    size = "medium",
    data = ["//examples:query_engine"],
    tags = [
        # In the sandbox there is one user, so nothing is setuid.
        "no-sandbox",
        # A sanitized library cannot be preloaded into a program that is not.
        "no_sanitize",
    ],
    deps = ["//tests/crash:report"],
)

cc_binary(
    name = "obedient",
    testonly = True,
    srcs = ["obedient.cc"],
    copts = WARNINGS,
    tags = ["no_sanitize"],
)

unspool_test(
    name = "launch_test",
    data = [
        ":obedient",
        "//cli:tree",
    ],
    tags = ["no_sanitize"],
    deps = [
        "//:unspool_shared",
        "//tests/support",
        "//tests/support:command",
    ],
)

unspool_test(
    name = "symbolize_test",
    size = "medium",
    deps = [
        "//:unspool_shared",
        "//tests/crash:report",
        "//tests/support",
        "//tests/symbolize:fixture",
        "//tests/symbolize:oracle",
    ],
)

[fixture_library(
    name = name,
    src = "x86_64/planted.S",
    flags = ["-nostdlib -Wl,--build-id " + flags],
) for name, flags in {
    "planted": "-DPLANT",
    "sound": "",
}.items()]

unspool_test(
    name = "inspect_test",
    size = "medium",
    data = [
        "x86_64/planted.S",
        ":planted",
        ":sound",
        "//cli:tree",
        "//tests/unwind/fixtures:frames.c",
        "//tests/unwind/fixtures:frames.h",
    ],
    deps = [
        "//:unspool_shared",
        "//tests/support",
        "//tests/support:command",
        "//tests/unwind/fixtures",
        "@unspool_system//:json",
    ],
)

unspool_test(
    name = "debuginfod_test",
    data = ["//cli:tree"],
    tags = ["no_sanitize"],
    deps = ["//tests/support:command"],
)
