/* Hints for misspelt names. */
#ifndef TSR_SRC_ARRAY_SUGGESTION_H
#define TSR_SRC_ARRAY_SUGGESTION_H

/* The search for what a misspelt name was meant to be. Start it as {.name = name}. */
typedef struct tsr_suggestion {
    const char *name, *best;
    int distance;
    char text[128];
} tsr_suggestion;

/* Consider a variable or a keyword, which will do if it is spelt about alike. */
void tsr_suggestion_consider(tsr_suggestion *suggestion, const char *candidate);
/* Consider one of NumPy's names. Those that are spelt alike mean different things, as sort and sqrt do. So it will only
 * do if the name is another library's word for it, or a slip of the keys that is unlikely to be a word at all. */
void tsr_suggestion_consider_builtin(tsr_suggestion *suggestion, const char *candidate);
/* Give "; did you mean 'x'?", or `otherwise` if no name is near. */
const char *tsr_suggestion_text(tsr_suggestion *suggestion, const char *otherwise);

#endif
