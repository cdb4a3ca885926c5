"""JAX on the GPU. The program is an expression for the one output, whose old memory JAX may use again."""

import math
import os
import sys

from peer import best_seconds, report, require, serve

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax = require("jax")
jnp = jax.numpy
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")
if jax.default_backend() != "gpu":
    sys.exit(77)


@jax.jit(static_argnums=(0, 1, 2))
def pattern(number, dtype, shape):
    return (((jnp.arange(math.prod(shape)) * 389 + number * 131) % 1009 - 504) / 1024).astype(dtype).reshape(shape)


@jax.jit
def checksum(array):
    terms = array.reshape(-1) * (jnp.arange(array.size) % 251 + 1.0).astype("float64")
    return terms.sum(), abs(terms).sum()


def measure(work):
    ((name, output),) = work.outputs.items()
    function = eval(f"lambda {', '.join([name, *work.inputs])}: {work.program}", {**vars(jnp), "relu": jax.nn.relu})
    program = jax.jit(function, donate_argnums=0, keep_unused=True)

    def run():
        nonlocal output
        output = program(output, *work.inputs.values())

    seconds = best_seconds(run, lambda: output.block_until_ready())
    report("jax", seconds, [float(part) for part in checksum(output)])


serve(measure, pattern)
