load("//bazel:rules.bzl", "unspool_test")

# One program, since each would compile GoogleMock's matchers anew.
unspool_test(
    name = "preload_test",
    size = "medium",
    srcs = [
        "hosts.h",
        "programs_test.cc",
        "servers_test.cc",
        "toolchains_test.cc",
    ],
    data = [
        "//include:files",
        "//tests/interpose/preload/programs:crashing",
        "//tests/interpose/preload/programs:healthy",
        "//tests/interpose/preload/programs:measuring",
    ],
    tags = [
        # The servers change their user, and in the sandbox there is one.
        "no-sandbox",
        # A sanitized library cannot be preloaded into a program that is not.
        "no_sanitize",
    ],
    deps = [
        "//tests/crash:report",
        "//tests/profile:recording",
    ],
)
