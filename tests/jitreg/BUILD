load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

cc_library(
    name = "generated_code",
    srcs = ["x86_64/generated_code.cc"],
    hdrs = ["generated_code.h"],
    copts = WARNINGS,
    visibility = ["//:__subpackages__"],
    deps = [
        "//include",
        "//tests/cfi:cfi_writer",
    ],
)

unspool_test(
    name = "registry_test",
    deps = [
        ":generated_code",
        "//:unspool_shared",
        "//tests/support",
        "//tests/support:isolation",
    ],
)

unspool_test(
    name = "clients_test",
    srcs = ["x86_64/clients_test.cc"],
    data = [
        "//examples:asmjit_backtrace",
        "//examples:pcre2_backtrace",
    ],
    deps = [
        "//:unspool_shared",
        "//tests/support",
        "//tests/support:isolation",
        "@unspool_system//:asmjit",
        "@unspool_system//:pcre2",
    ],
)

unspool_test(
    name = "code_match_test",
    srcs = ["x86_64/code_match_test.cc"],
    deps = [
        "//tests/cfi:cfi_writer",
        "//unwind/api",
    ],
)
