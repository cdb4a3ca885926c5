/* The end of each kind's file: define the table's rows for T, and forget T. */
TSR_OPERATIONS(TSR_ROW)

#undef TSR_ROW
#undef TSR_ROW_SAME
#undef TSR_ROW_REAL
#undef TSR_ROW_ANY
#undef TSR_ROW_BOOL
#undef TSR_ROW_FLOAT64
#undef T
