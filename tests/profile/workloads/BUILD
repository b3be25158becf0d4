load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

COPTS = WARNINGS + [
    "-O2",
    "-fomit-frame-pointer",
    "-fno-ipa-icf",
]

cc_library(
    name = "spin",
    hdrs = ["spin.h"],
)

cc_binary(
    name = "programs",
    srcs = ["programs.cc"],
    copts = COPTS,
    # Tests read their line numbers.
    data = [
        "programs.cc",
        "spin.h",
    ],
    linkopts = ["-pthread"],
    tags = ["no_sanitize"],
    deps = [
        ":spin",
        "//tests/crash/scenarios:scenario",
        "//tests/support:seccomp",
    ],
)

cc_binary(
    name = "jits",
    srcs = ["jits.cc"],
    copts = COPTS,
    tags = ["no_sanitize"],
    deps = [
        ":spin",
        "//:unspool_shared",
        "//base/os",
        "//tests/crash/scenarios:scenario",
        "//tests/jitreg:generated_code",
        "//tests/jitreg/llvm:orc_jit",
        "@unspool_system//:llvm",
    ],
)

[cc_binary(
    name = name,
    srcs = [name + ".cc"],
    copts = COPTS,
    linkopts = ["-pthread"],
    tags = ["no_sanitize"],
    deps = [
        ":spin",
        "//tests/crash/scenarios:scenario",
        "//tests/support:seccomp",
    ],
) for name in [
    "events",
    "loaders",
    "unsampled",
]]

cc_binary(
    name = "waits",
    srcs = ["waits.cc"],
    # /proc does not tell the frame pointer.
    copts = COPTS + ["-fno-omit-frame-pointer"],
    linkopts = ["-pthread"],
    tags = ["no_sanitize"],
    deps = [
        ":spin",
        "//tests/crash/scenarios:scenario",
    ],
)
