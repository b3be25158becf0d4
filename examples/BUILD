load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//bazel:rules.bzl", "WARNINGS")

package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "backtrace",
    srcs = ["backtrace.c"],
    copts = WARNINGS,
    deps = ["//:unspool"],
)

cc_binary(
    name = "sample_sqlite",
    srcs = ["sample_sqlite.cc"],
    copts = WARNINGS,
    # Lets dladdr name the program's own functions.
    linkopts = ["-rdynamic"],
    deps = [
        "//:unspool",
        "@unspool_system//:sqlite",
    ],
)

cc_binary(
    name = "orc_backtrace",
    srcs = ["orc_backtrace.cc"],
    # LLVM's headers are slow to compile.
    copts = WARNINGS + [
        "-O0",
        "-g0",
    ],
    # LLVM's inline code must not be sanitized unless its library is.
    tags = ["no_sanitize"],
    deps = [
        ":print_stack",
        "@unspool_system//:llvm",
    ],
)

cc_binary(
    name = "asmjit_backtrace",
    srcs = ["asmjit_backtrace.cc"],
    copts = WARNINGS,
    deps = [
        ":print_stack",
        "@unspool_system//:asmjit",
    ],
)

cc_binary(
    name = "pcre2_backtrace",
    srcs = ["pcre2_backtrace.cc"],
    copts = WARNINGS,
    deps = [
        ":print_stack",
        "@unspool_system//:pcre2",
    ],
)

cc_library(
    name = "print_stack",
    hdrs = ["print_stack.h"],
    deps = ["//:unspool"],
)

cc_binary(
    name = "print_trace",
    srcs = ["print_trace.cc"],
    copts = WARNINGS,
    deps = [
        "//:symbolize",
        "//:unspool",
    ],
)

# It knows nothing of unspool, and is for unspool run.
cc_binary(
    name = "query_engine",
    srcs = ["query_engine.cc"],
    # LLVM's headers are slow to compile.
    copts = WARNINGS + [
        "-O0",
        "-g1",
    ],
    tags = ["no_sanitize"],
    deps = ["@unspool_system//:llvm"],
)

cc_binary(
    name = "order_server",
    srcs = ["order_server.cc"],
    copts = WARNINGS + [
        "-O2",
        "-g2",
    ],
    linkopts = ["-pthread"],
)
