exports_files(["exports.lds"])

config_setting(
    name = "instrumented",
    define_values = {"instrumented": "yes"},
    visibility = ["//visibility:public"],
)
