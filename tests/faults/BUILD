load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS", "test_library", "unspool_test")
load("//tests/support:fixture.bzl", "fixture_library")

package(default_testonly = True)

test_library(
    name = "scene",
    srcs = ["scene.cc"],
    hdrs = ["scene.h"],
    deps = [
        "//:unspool_shared",
        "//tests/jitreg:generated_code",
        "//tests/support:isolation",
        "//tests/unwind/fixtures",
    ],
)

unspool_test(
    name = "publication_test",
    tags = ["tsan"],
    deps = [":scene"],
)

LINKERS = [
    "bfd",
    "gold",
    "lld",
]

# BOLT needs the relocations.
[fixture_library(
    name = "frames_" + linker,
    src = "//tests/unwind/fixtures:frames.c",
    hdrs = ["//tests/unwind/fixtures:frames.h"],
    flags = ["-O2 -Wl,--emit-relocs,--build-id,-z,now -fuse-ld=" + linker],
) for linker in LINKERS]

cc_library(
    name = "self_check",
    srcs = [
        "self_check.cc",
        "//tests/unwind/fixtures:frames.c",
    ],
    copts = WARNINGS + [
        "-O2",
        "-fomit-frame-pointer",
        # BOLT cannot follow code that the compiler has split.
        "-fno-reorder-blocks-and-partition",
    ],
    tags = ["no_sanitize"],
    deps = [
        "//:unspool_shared",
        "//tests/support",
        "//tests/unwind/fixtures",
    ],
)

PROGRAMS = {linker: ["-fuse-ld=" + linker] for linker in LINKERS}

PROGRAMS["fixed"] = [
    "-fuse-ld=bfd",
    "-no-pie",
]

[cc_binary(
    name = "self_check_" + name,
    features = ["-supports_start_end_lib"],
    linkopts = linkopts + ["-Wl,--emit-relocs"],
    tags = ["no_sanitize"],
    deps = [":self_check"],
) for name, linkopts in PROGRAMS.items()]

genrule(
    name = "relay_rs",
    srcs = ["relay.rs"],
    outs = ["relay_rs.so"],
    # The distribution's, if there is one: rustup's needs a home folder.
    cmd = "PATH=/usr/bin:$$PATH rustc -O -D warnings --crate-type=cdylib -C strip=debuginfo $< -o $@",
    visibility = ["//tests/cfi:__pkg__"],
)

unspool_test(
    name = "faults_test",
    size = "medium",
    srcs = [
        "binaries_test.cc",
        "caches_test.cc",
        "environment_test.cc",
        "interruption_test.cc",
        "scale_test.cc",
    ],
    data = [":relay_rs"] +
           ["frames_" + linker for linker in LINKERS] +
           ["self_check_" + name for name in PROGRAMS],
    # Sanitizers need /proc and room for mappings, and multiply the steps.
    tags = ["no_sanitize"],
    deps = [
        ":scene",
        "//tests/support:command",
        "@unspool_system//:boost_context",
    ],
)
