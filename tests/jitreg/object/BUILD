load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")
load("//tests/support:fixture.bzl", "fixture_library")

package(default_testonly = True)

cc_library(
    name = "chain_trace",
    srcs = ["chain_trace.cc"],
    hdrs = [
        "chain.h",
        "chain_trace.h",
    ],
    copts = WARNINGS,
    visibility = ["//tests/jitreg:__subpackages__"],
    deps = [
        "//include",
        "//tests/support",
    ],
)

OBJECT = "-c -ffunction-sections"

NO_EH_FRAME = " -fno-asynchronous-unwind-tables"

LINKED = "-nostdlib -Wl,-z,norelro,-e,Outer"

BUILDS_OF_CHAIN = {
    "debug_frame": OBJECT + NO_EH_FRAME + " -g",
    "eh_frame": OBJECT,
    "executable": LINKED + " -static -no-pie -Wl,-Ttext-segment=0x30000000",
    "library": LINKED + " -shared",
    "many_functions": "-c -DMANY_FUNCTIONS",
    "no_cfi": OBJECT + NO_EH_FRAME,
    "other_frames": OBJECT + " -DFRAME_SIZE=72",
}

[genrule(
    name = name,
    srcs = [
        "chain.c",
        "chain.h",
    ],
    outs = [name + ".elf"],
    cmd = "gcc -O2 -fPIC -fno-stack-protector -fno-toplevel-reorder -I. $(location chain.c) %s -o $@" % flags,
) for name, flags in BUILDS_OF_CHAIN.items()]

filegroup(
    name = "builds_of_chain",
    srcs = BUILDS_OF_CHAIN.keys(),
    visibility = ["//fuzz:__pkg__"],
)

exports_files([
    "chain.c",
    "chain.h",
])

fixture_library(
    name = "exported_descriptor",
    src = "descriptor.c",
    flags = [
        "-s",
        "-Wl,-Bsymbolic",
    ],
)

fixture_library(
    name = "hidden_descriptor",
    src = "descriptor.c",
    flags = ["-fvisibility=hidden"],
)

cc_library(
    name = "placed_object",
    srcs = ["placed_object.cc"],
    hdrs = ["placed_object.h"],
    copts = WARNINGS,
    data = BUILDS_OF_CHAIN.keys(),
    deps = [
        ":chain_trace",
        "//tests/support",
    ],
)

DEPS = [
    ":placed_object",
    "//:unspool_shared",
    "//tests/support",
]

unspool_test(
    name = "object_test",
    deps = DEPS,
)

unspool_test(
    name = "gdb_test",
    srcs = [
        "gdb_list.h",
        "gdb_test.cc",
    ],
    data = [
        ":exported_descriptor",
        ":hidden_descriptor",
    ],
    deps = DEPS + ["//tests/support:isolation"],
)

unspool_test(
    name = "frames_test",
    deps = DEPS + [
        "//:register_frame",
        "@unspool_system//:luajit",
    ],
)
