load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//bazel:rules.bzl", "WARNINGS")

package(default_testonly = True)

# With none, it is LLVM 14.
VERSIONS = [
    "",
    "_19",
    "_22",
]

[cc_library(
    name = "orc_jit" + version,
    srcs = ["orc_jit.cc"],
    hdrs = [
        "orc_jit.h",
        "query_ir.h",
    ],
    # LLVM's headers are slow to compile.
    copts = WARNINGS + [
        "-O0",
        "-g0",
        # Its allocators poison memory in inline code, which the library that
        # was built without the sanitizer then uses.
        "-fno-sanitize=all",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//include",
        "@unspool_system//:llvm%s_headers" % version,
    ],
) for version in VERSIONS]

cc_library(
    name = "cases",
    srcs = [
        "orc_jit.h",
        "orc_test.cc",
    ],
    copts = WARNINGS,
    deps = [
        "//:unspool_shared",
        "//tests/jitreg/object:chain_trace",
        "//tests/support",
        "//tests/support:command",
        "@unspool_system//:gtest_main",
    ],
    alwayslink = True,
)

[cc_test(
    name = "orc%s_test" % version,
    size = "small",
    args = ["--gtest_filter=-Hooked*:StaticLlvm.*"],
    deps = [
        ":cases",
        ":orc_jit" + version,
        "@unspool_system//:llvm" + version,
    ],
) for version in VERSIONS]

cc_test(
    name = "static_llvm_test",
    size = "small",
    args = ["--gtest_filter=Gdb/*:StaticLlvm.*"],
    # It runs no code of unspool that orc_test does not, and is slow to link.
    tags = ["no_sanitize"],
    deps = [
        ":cases",
        ":orc_jit",
        "@unspool_system//:llvm_static",
    ],
)

cc_test(
    name = "linked_hooks_test",
    size = "small",
    args = ["--gtest_filter=Hooked*:Attached/*Exact*"],
    deps = [
        ":cases",
        ":orc_jit",
        "//:register_frame",
        "@unspool_system//:llvm",
    ],
)

cc_test(
    name = "preloaded_hooks_test",
    size = "small",
    args = ["--gtest_filter=Hooked*"],
    data = ["//:libunspool_register_frame.so.0"],
    env = {"LD_PRELOAD": "./libunspool_register_frame.so.0"},
    # The sanitizer's library must be the first that is loaded.
    tags = ["no_sanitize"],
    deps = [
        ":cases",
        ":orc_jit",
        "@unspool_system//:llvm",
    ],
)
