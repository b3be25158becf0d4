load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

# As a release is built. Sanitizers would catch these faults before the CPU.
COPTS = WARNINGS + [
    "-O2",
    "-g2",
    "-fomit-frame-pointer",
    "-fno-sanitize=all",
]

cc_library(
    name = "scenario",
    srcs = ["scenario.cc"],
    hdrs = ["scenario.h"],
    copts = COPTS,
    alwayslink = True,
)

cc_library(
    name = "scenarios",
    srcs = [
        "causes.cc",
        "chains.cc",
        "confinement.cc",
        "descriptors.cc",
        "hardships.cc",
        "rivals.cc",
        "x86_64/causes.cc",
        "x86_64/jits.cc",
    ],
    copts = COPTS,
    # Tests read their line numbers.
    data = glob(["**/*.cc"]),
    linkopts = ["-pthread"],
    deps = [
        ":scenario",
        "//tests/support:seccomp",
        "@unspool_system//:asmjit",
        "@unspool_system//:pcre2",
    ],
    alwayslink = True,
)

cc_library(
    name = "linked_options",
    srcs = [
        "context.cc",
        "linked.cc",
    ],
    copts = COPTS,
    deps = [
        ":scenarios",
        "//include",
        "@unspool_system//:boost_context",
    ],
    alwayslink = True,
)

cc_binary(
    name = "linked",
    deps = [
        ":linked_options",
        "//:unspool",
    ],
)

cc_binary(
    name = "unmodified",
    srcs = ["unmodified.cc"],
    copts = COPTS,
    deps = [":scenarios"],
)

cc_library(
    name = "registering_jits",
    srcs = ["registering_jits.cc"],
    copts = COPTS,
    deps = [
        ":scenario",
        "//:unspool_shared",
        "//tests/jitreg:generated_code",
        "//tests/jitreg/llvm:orc_jit",
        "@unspool_system//:llvm",
    ],
    alwayslink = True,
)

cc_binary(
    name = "with_llvm",
    deps = [
        ":linked_options",
        ":registering_jits",
    ],
)

cc_binary(
    name = "waiting",
    srcs = ["waiting.cc"],
    copts = COPTS,
    deps = [
        ":registering_jits",
        ":scenarios",
    ],
)
