"""Run a program in NumPy."""

from functools import partial

from peer import measure_text, np, serve

names = {**vars(np), "relu": lambda x: np.maximum(x, 0), "einsum": partial(np.einsum, optimize=True)}
serve(lambda work: measure_text("numpy", work, names))
