"""Lets Bazel build C++ with no network.

Bazel's own BUILD files load rules from repositories that it would download.
The rules are built in, so a repository that forwards to them is enough.
"""

def _forwarding_repository_impl(ctx):
    package, _, _ = ctx.attr.file.rpartition("/")
    ctx.file(package + "/BUILD" if package else "BUILD")
    macros = [
        "def %s(**kwargs):\n    native.%s(**kwargs)\n" % (rule, rule)
        for rule in ctx.attr.native_rules
    ]
    ctx.file(ctx.attr.file, "\n".join(macros))

_forwarding_repository = repository_rule(
    implementation = _forwarding_repository_impl,
    attrs = {
        "file": attr.string(mandatory = True),
        "native_rules": attr.string_list(),
    },
)

# buildifier: disable=unnamed-macro
def use_builtin_rules():
    """Defines @rules_cc and @rules_java in terms of the native rules."""
    _forwarding_repository(
        name = "rules_cc",
        file = "cc/defs.bzl",
        native_rules = ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
    )
    _forwarding_repository(
        name = "rules_java",
        file = "java/defs.bzl",
        native_rules = ["java_import", "java_runtime", "java_toolchain"],
    )
