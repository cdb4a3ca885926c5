"""A whole program in JAX on the GPU, which compiles each step as one function. The word is the program's name."""

import ast
import os
import sys

from peer import require, serve
from whole import Program, names_of, stepper

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax = require("jax")
jax.config.update("jax_enable_x64", True)
if jax.default_backend() != "gpu":
    sys.exit(77)


class Functional(ast.NodeTransformer):
    """Turns `x[i] = v` into `x = x.at[i].set(v)`."""

    def visit_Assign(self, node):
        target = node.targets[0]
        if not isinstance(target, ast.Subscript):
            return node
        name, index = ast.unparse(target).split("[", 1)
        return ast.parse(f"{name} = {name}.at[{index}.set({ast.unparse(node.value)})").body[0]


def measure(work):
    program = Program(work.words[0])
    text = ast.unparse(Functional().visit(ast.parse(program.step)))

    def prepare(n, state, constants, _):
        function = program.function(names_of(jax.numpy), n, constants, text)
        return stepper(jax.jit(function, donate_argnums=range(len(state))), state, constants, jax.numpy.array)

    program.measure("jax", prepare, program.gpu_size, wait=jax.block_until_ready)


serve(measure)
