"""Debian's g++-aarch64-linux-gnu, for --config=aarch64."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")

TARGET = [
    "@platforms//cpu:aarch64",
    "@platforms//os:linux",
]

platform(
    name = "platform",
    constraint_values = TARGET,
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compiler = "gcc",
    cpu = "aarch64",
    cxx_builtin_include_directories = [
        "/usr/aarch64-linux-gnu/include",
        "/usr/include",
        "/usr/lib/gcc-cross",
    ],
    host_system_name = "local",
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    target_libc = "local",
    target_system_name = "aarch64-linux-gnu",
    tool_paths = {
        tool: "/usr/bin/aarch64-linux-gnu-" + tool
        for tool in "ar cpp dwp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "aarch64",
)

# The tools are the system's, so the sandbox needs no files for them.
filegroup(name = "no_files")

cc_toolchain(
    name = "cc",
    all_files = ":no_files",
    compiler_files = ":no_files",
    dwp_files = ":no_files",
    linker_files = ":no_files",
    objcopy_files = ":no_files",
    strip_files = ":no_files",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = TARGET,
    toolchain = ":cc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
