load("//bazel:rules.bzl", "core_library")

package(default_visibility = ["//:__pkg__"])

exports_files(["exports.lds"])

# libunwind's symbols and structs differ for each CPU, and only those of x86-64 are here.
core_library(
    name = "libunwind",
    srcs = glob([
        "x86_64/*.S",
        "x86_64/*.cc",
    ]),
    hdrs = glob(["x86_64/*.h"]),
    linkopts = ["-ldl"],
    deps = ["//interpose:function_bounds"],
    alwayslink = True,
)
