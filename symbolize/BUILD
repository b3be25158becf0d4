load("@unspool_system//:flags.bzl", "HAS_LLVM_DEMANGLER")
load("//bazel:demangler.bzl", "demangler")
load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("symbolize"))

# It reaches the core only through the public headers, so that a process has one
# JIT registry. It uses no abseil, which could clash with the program's.
host_library(
    name = "symbolize",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["api.cc"],
    ) + (["llvm_demangler.o"] if HAS_LLVM_DEMANGLER else []),
    hdrs = glob(["**/*.h"]),
    copts = ["-DUNSPOOL_HAS_LLVM_DEMANGLER"] if HAS_LLVM_DEMANGLER else [],
    deps = [
        "//base/text:demangle",
        "//elf",
        "//include",
        "@unspool_system//:libdwarf",
        "@unspool_system//:lzma",
        "@unspool_system//:zlib",
        "@unspool_system//:zstd",
    ],
)

host_library(
    name = "api",
    hdrs = [],
    deps = [":symbolize"],
    alwayslink = True,
)

demangler(
    name = "llvm_demangler",
    out = "llvm_demangler.o",
    llvm_archive = "@unspool_system//:llvm_demangle_archive",
)
