load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unspool_test")

cc_library(
    name = "cfi_writer",
    hdrs = ["cfi_writer.h"],
    visibility = ["//:__subpackages__"],
    deps = ["//base"],
)

unspool_test(
    name = "cfi_test",
    deps = [
        ":cfi_writer",
        "//base",
        "//cfi",
    ],
)

unspool_test(
    name = "libdwarf_test",
    size = "medium",
    srcs = [
        "libdwarf_rows.cc",
        "libdwarf_rows.h",
        "libdwarf_test.cc",
    ],
    # It goes through a million rows.
    copts = ["-O1"],
    deps = [
        "//base",
        "//cfi",
        "//include",
        "//unwind",
        "@system//:libdwarf",
    ],
)
