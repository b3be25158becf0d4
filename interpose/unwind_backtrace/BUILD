load("//bazel:rules.bzl", "core_library")

package(default_visibility = ["//:__pkg__"])

exports_files(["exports.lds"])

core_library(
    name = "unwind_backtrace",
    srcs = ["unwind_backtrace.cc"],
    linkopts = [
        "-ldl",
        # A C program would not load it otherwise, and exceptions must bind to
        # the unwinder that is forwarded to.
        "-Wl,--push-state,--no-as-needed,-l:libgcc_s.so.1,--pop-state",
    ],
    deps = ["//interpose:function_bounds"],
    alwayslink = True,
)
