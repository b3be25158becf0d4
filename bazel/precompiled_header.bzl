"""A header that is parsed once. A compiler that cannot use the result reads the header."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "CPP_COMPILE_ACTION_NAME")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")
load("@unspool_system//:cc.bzl", "CcInfo", "cc_common")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    includes = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    header = ctx.actions.declare_file(ctx.label.name + "/" + ctx.file.src.basename)
    ctx.actions.write(header, '#include "%s"\n' % ctx.file.src.path)

    # Clang's would name the sandbox that it was made in.
    if "clang" in toolchain.compiler_executable:
        return [CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([ctx.file.src, header])))]
    compiled = ctx.actions.declare_file(header.basename + ".gch", sibling = header)
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts,
        system_include_directories = includes.system_includes,
        use_pic = True,
    )
    action = {"action_name": CPP_COMPILE_ACTION_NAME, "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action) +
                    ["-iquote.", "-xc++-header", header.path, "-o", compiled.path],
        inputs = depset([header, ctx.file.src], transitive = [includes.headers]),
        outputs = [compiled],
        execution_requirements = {"no-cache": ""},
        mnemonic = "Precompile",
        use_default_shell_env = True,
    )
    headers = depset([ctx.file.src, header, compiled])
    return [CcInfo(compilation_context = cc_common.create_compilation_context(headers = headers))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    doc = "Pass -include $(GENDIR)/PACKAGE/NAME/SRC to use it.",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
