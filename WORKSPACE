workspace(name = "unspool")

load("//bazel:builtin_rules.bzl", "use_builtin_rules")
load("//bazel:system_libraries.bzl", "unspool_dependencies")

use_builtin_rules()

unspool_dependencies()
