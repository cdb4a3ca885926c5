/* After the last dtype: give back the short names. */
#undef F
#undef M
#undef R
#undef W
#undef NONE
