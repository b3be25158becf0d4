exports_files(["exports.lds"])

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
