load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "remote",
    hdrs = ["mapping.h"],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)
