"""Run a program that calls numexpr's `evaluate`."""

from peer import best_seconds, np, read_work, report, require

evaluate = require("numexpr").evaluate
work = read_work()
names = {"np": np, "evaluate": evaluate, **work.inputs, **work.outputs}
code = compile(work.program, "program", "exec")
report("numexpr", best_seconds(lambda: exec(code, names)), *work.outputs.values())
