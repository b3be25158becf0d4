load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS")
load("//tests/support:fixture.bzl", "fixture_library")

# All is manual, since the fuzzers need --config=fuzz. ./dev fuzz runs them.
package(default_testonly = True)

cc_library(
    name = "harness",
    srcs = [
        "harness.cc",
        "record_check.cc",
        "table_check.cc",
    ],
    hdrs = glob(["*.h"]),
    copts = WARNINGS,
    linkopts = ["-fsanitize=fuzzer"] + [
        "-Wl,--wrap=__sanitizer_cov_trace_" + hook
        for hook in [
            "cmp1",
            "cmp4",
            "cmp8",
            "const_cmp1",
            "const_cmp4",
        ]
    ],
    tags = ["manual"],
    deps = [
        "//analysis:decoder",
        "//unwind/api",
    ],
)

HOST_DEPS = {
    "core": ["//remote/core"],
    "crash_report": ["//cli/symbolize"],
    "elf_file": ["//cli/inspect"],
    "line_program": ["//symbolize"],
    "linkage_name": ["//symbolize"],
    "perf_data": ["//profile/outside"],
    "profile": [
        "//profile/collect",
        "//profile/format",
    ],
    "records": ["//profile/collect"],
}

FUZZERS = {
    file[:-len("_fuzzer.cc")]: [file]
    for file in glob(["*_fuzzer.cc"])
}

FUZZERS["binary"] = glob(["binary/*"])

[cc_binary(
    name = name + "_fuzzer",
    srcs = srcs,
    copts = WARNINGS,
    tags = ["manual"],
    deps = [":harness"] + HOST_DEPS.get(name, []),
) for name, srcs in FUZZERS.items()]

SMALL = "-O2 -nostdlib -Wl,-z,max-page-size=64,-z,noseparate-code,-z,norelro,--build-id"

[fixture_library(
    name = name,
    src = "//tests/jitreg/object:chain.c",
    hdrs = ["//tests/jitreg/object:chain.h"],
    flags = [
        SMALL,
        flags,
    ],
) for name, flags in {
    "compressed": "-g1 -gz",
    "small": "",
}.items()]

# Its core has little but a stack, its headers and its CFI.
genrule(
    name = "tiny_crash",
    outs = ["tiny_crash.elf"],
    cmd = "echo 'void Crash(void) { *(volatile int*)0 = 0; } void _start(void) { Crash(); }' | " +
          "gcc -xc - -static -nostdlib -Wl,-N,--build-id,--eh-frame-hdr,--no-warn-rwx-segments -o $@",
    tags = ["manual"],
)

cc_binary(
    name = "make_seeds",
    srcs = ["make_seeds.cc"],
    copts = WARNINGS,
    data = [
        ":compressed",
        ":small",
        ":tiny_crash",
        "//cli:tree",
        "//tests/jitreg/object:builds_of_chain",
    ],
    tags = ["manual"],
    deps = [
        "//:unspool_shared",
        "//tests/jitreg/perf:fixtures",
        "//tests/support:command",
        "//tests/unwind/fixtures",
    ],
)
