load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "oracle",
    srcs = ["oracle.cc"],
    hdrs = ["oracle.h"],
    copts = WARNINGS + ["-O1"],
    deps = [
        "//symbolize",
        "//tests/support:command",
    ],
)

cc_library(
    name = "fixture",
    hdrs = ["fixture.h"],
    data = glob(["fixtures/**"]),
    deps = ["//tests/support:command"],
)

unspool_test(
    name = "formats_test",
    size = "medium",
    deps = [
        ":fixture",
        ":oracle",
        "//:unspool_shared",
    ],
)

unspool_test(
    name = "agreement_test",
    size = "medium",
    data = ["//cli:tree"],
    # Sanitized binaries have no inline info, and no heap that can be measured.
    tags = ["no_sanitize"],
    deps = [
        ":oracle",
        "//:unspool_shared",
    ],
)

unspool_test(
    name = "api_test",
    # It looks up its own columns and inlined calls.
    copts = ["-g2"],
    deps = [
        "//:symbolize",
        "//:unspool_shared",
        "//tests/jitreg/llvm:orc_jit",
        "//tests/support",
        "//tests/support:command",
        "@unspool_system//:llvm",
    ],
)

unspool_test(
    name = "toolchains_test",
    size = "medium",
    data = glob(["programs/*"]),
    # It runs five compilers. CI has it among the other toolchains.
    tags = ["manual"],
    deps = [
        ":oracle",
        "//:unspool_shared",
    ],
)

unspool_test(
    name = "stack_trace_test",
    copts = ["-g2"],
    deps = [
        "//:exceptions",
        "//:symbolize",
        "//:unspool_shared",
        "//tests/jitreg:generated_code",
        "//tests/support",
        "//tests/support:command",
        "@unspool_system//:absl",
    ],
)
