sh_test(
    name = "models_test",
    size = "small",
    srcs = ["check.sh"],
    data = ["loader_version.pml"],
    tags = ["no_sanitize"],
)
