"""Run a program that calls numexpr's `evaluate`."""

from peer import measure_text, np, require, serve

names = {"np": np, "evaluate": require("numexpr").evaluate}
serve(lambda work: measure_text("numexpr", work, names))
