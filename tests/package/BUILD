load("//bazel:rules.bzl", "unspool_test")

# Sanitizers add libraries, and stand in for backtrace themselves.
TAGS = ["no_sanitize"]

unspool_test(
    name = "backtrace_test",
    data = ["//cli:tree"],
    tags = TAGS,
    deps = [
        "//:backtrace",
        "//:unspool_shared",
        "//tests/support",
        "//tests/support:command",
        "//tests/unwind/fixtures",
    ],
)

sh_test(
    name = "interface_test",
    size = "small",
    srcs = ["interface_test.sh"],
    data = [
        "interface.txt",
        "//cli:tree",
        "//include:files",
    ],
    tags = TAGS,
)
