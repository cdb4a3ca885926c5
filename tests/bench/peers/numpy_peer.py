"""Run a program in NumPy."""

from peer import best_seconds, np, read_work, report

work = read_work()
names = {**vars(np), "np": np, "relu": lambda x: np.maximum(x, 0), **work.inputs, **work.outputs}
code = compile(work.program, "program", "exec")
report("numpy", best_seconds(lambda: exec(code, names)), *work.outputs.values())
