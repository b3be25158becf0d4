load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//bazel:rules.bzl", "WARNINGS", "unspool_test")

exports_files(["cursor_test.cc"])

# These tests see the library as its users do: through libunspool.so.
DEPS = [
    "//:unspool_shared",
    "//tests/support",
    "//tests/support:isolation",
    "//tests/unwind/fixtures",
]

unspool_test(
    name = "single_step_test",
    size = "medium",
    deps = DEPS + [
        "@unspool_system//:sqlite",
        "@unspool_system//:zlib",
    ],
)

unspool_test(
    name = "api_test",
    srcs = [
        "api_test.cc",
        "cursor_test.cc",
        "stack_id_test.cc",
    ],
    deps = DEPS,
)

unspool_test(
    name = "process_test",
    deps = DEPS,
)

unspool_test(
    name = "remembered_stacks_test",
    deps = DEPS,
)

unspool_test(
    name = "neighbour_test",
    # Sanitizers keep their own account of stacks.
    tags = ["no_sanitize"],
    deps = DEPS,
)

unspool_test(
    name = "loader_gaps_test",
    tags = ["no_sanitize"],
    deps = DEPS,
)

# This one reaches inside, to act as an older glibc and to stage a race.
unspool_test(
    name = "module_identity_test",
    deps = [
        "//:unspool",
        "//base/sync",
        "//tests/support",
        "//tests/support:isolation",
        "//tests/unwind/fixtures",
        "//unwind/api",
    ],
)

unspool_test(
    name = "bad_input_test",
    size = "medium",
    srcs = [
        "bad_input_test.cc",
        "junk.cc",
        "junk.h",
    ],
    deps = DEPS,
)

unspool_test(
    name = "storm_test",
    size = "medium",
    deps = DEPS,
)

unspool_test(
    name = "hygiene_test",
    srcs = [
        "hygiene_test.cc",
        "interposers.cc",
        "interposers.h",
    ],
    # Sanitizers own the allocator, enlarge frames and add needed libraries.
    tags = ["no_sanitize"],
    deps = DEPS,
)

# Sanitizers cannot be linked statically.
cc_library(
    name = "executable_check",
    testonly = True,
    srcs = ["executable_check.cc"],
    copts = WARNINGS,
    tags = ["no_sanitize"],
    deps = [
        "//:unspool_without_zydis",
        "//tests/support",
    ],
)

[cc_test(
    name = linkage + "_test",
    size = "small",
    args = [linkage.replace("_low_text", "")],
    # GNU ld takes only real archives.
    features = ["-supports_start_end_lib"],
    # The first flag cancels Bazel's -pie.
    linkopts = ["-no-pie"] + linkopts,
    tags = ["no_sanitize"],
    deps = [":executable_check"],
) for linkage, linkopts in {
    "non_pie": [],
    # Code below the segment that holds the ELF header.
    "non_pie_low_text": [
        "-fuse-ld=lld",
        "-Wl,--image-base=0x2000000,-Ttext=0x100000",
    ],
    "static": ["-static"],
    # gold cannot link these.
    "static_pie": [
        "-static-pie",
        "-fuse-ld=bfd",
    ],
}.items()]
