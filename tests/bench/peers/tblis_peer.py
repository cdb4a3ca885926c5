"""Run a program that calls TBLIS's `contract`."""

from peer import measure_text, require, serve

pytblis = require("pytblis")
pytblis.set_num_threads(1)
serve(lambda work: measure_text("tblis", work, {"contract": pytblis.contract}))
