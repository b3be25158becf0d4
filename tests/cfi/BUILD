load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "unspool_test")

cc_library(
    name = "cfi_writer",
    hdrs = ["cfi_writer.h"],
    visibility = ["//:__subpackages__"],
    deps = ["//base/sync"],
)

unspool_test(
    name = "cfi_test",
    deps = [
        ":cfi_writer",
        "//analysis",
        "//base/sync",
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
    data = [
        ":go",
        "//tests/faults:relay_rs",
    ],
    deps = [
        "//analysis",
        "//base/sync",
        "//elf",
        "//include",
        "//unwind/api",
        "@unspool_system//:libdwarf",
    ],
)

genrule(
    name = "go",
    srcs = ["program.go"],
    outs = ["go_program"],
    cmd = "export GOCACHE=$$PWD/$@.cache; go build -ldflags=-compressdwarf=false -o $@ $< && rm -r $$GOCACHE",
)

exports_files([
    "libdwarf_rows.cc",
    "libdwarf_rows.h",
])
