load("@rules_cc//cc:defs.bzl", "cc_binary")

exports_files([
    "empty.c",
    "exports.lds",
    "extract_demangler.sh",
    "merge_archives.sh",
])

cc_binary(
    name = "libpthread.so.0",
    srcs = ["old_libpthread.c"],
    linkopts = [
        "-nostdlib",
        "-Wl,-soname,libpthread.so.0",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
)

config_setting(
    name = "instrumented",
    define_values = {"instrumented": "yes"},
    visibility = ["//visibility:public"],
)

[config_setting(
    name = cpu,
    constraint_values = ["@platforms//cpu:" + cpu],
    visibility = ["//visibility:public"],
) for cpu in [
    "aarch64",
    "x86_64",
]]
