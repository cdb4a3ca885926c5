#include "src/array/suggestion.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "src/base/shape.h"

enum { LONGEST_COMPARED = 64 };
/* A shorter word with a letter changed, or one as short with a letter more or less, is likely to be another word. */
enum { SHORTEST_MISTYPED = 6 };

/* Names from older NumPy, Python's math, PyTorch, MATLAB and Fortran, each with today's name for the same. */
static const char *const synonyms[][2] = {
    {"alltrue", "all"},      {"sometrue", "any"},
    {"product", "prod"},     {"cumproduct", "cumprod"},
    {"round_", "round"},     {"trapz", "trapezoid"},
    {"in1d", "isin"},        {"row_stack", "vstack"},
    {"float_", "float64"},   {"complex_", "complex128"},
    {"infty", "inf"},        {"Infinity", "inf"},
    {"ln", "log"},           {"sqr", "square"},
    {"sgn", "sign"},         {"ceiling", "ceil"},
    {"conjg", "conj"},       {"aimag", "imag"},
    {"maxval", "max"},       {"minval", "min"},
    {"avg", "mean"},         {"stdev", "std"},
    {"variance", "var"},     {"cat", "concatenate"},
    {"clamp", "clip"},       {"unsqueeze", "expand_dims"},
    {"numel", "size"},       {"permute", "permute_dims"},
    {"movedim", "moveaxis"}, {"unbind", "unstack"},
    {"circshift", "roll"},   {"repmat", "tile"},
};

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (int j = 0; j <= b_length; j++) rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3];
        const int *above = rows[(i + 2) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int64_t best = tsr_min64(tsr_min64(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = tsr_min64(best, rows[(i + 1) % 3][j - 2] + 1);
            row[j] = (int)best;
        }
    }
    return rows[a_length % 3][b_length];
}

void tsr_suggestion_consider(tsr_suggestion *suggestion, const char *candidate)
{
    const int length = (int)strlen(suggestion->name);
    const int candidate_length = (int)strlen(candidate);
    if (length > LONGEST_COMPARED || candidate_length > LONGEST_COMPARED) return;
    const int distance = edit_distance(suggestion->name, length, candidate, candidate_length);
    if (distance == 0 || distance > length / 3 || (suggestion->best && distance >= suggestion->distance)) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

static bool differ_only_in_case_and_underscores(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
        if (*a == '\0') return true;
    }
}

static bool are_neighbouring_keys(char a, char b)
{
    static const char rows[] = "qwertyuiop asdfghjkl zxcvbnm";
    return strstr(rows, (char[]){a, b, '\0'}) || strstr(rows, (char[]){b, a, '\0'});
}

/* A letter at either end of a word is not a slip, since it makes names such as irfft and eigvalsh. */
static bool is_slip(const char *typed, const char *meant)
{
    const char *dot = strrchr(typed, '.');
    const char *word = dot ? dot + 1 : typed;
    const bool is_long = strlen(word) >= SHORTEST_MISTYPED;
    while (*typed && *typed == *meant) typed++, meant++;
    if (!*typed || !*meant || isdigit((unsigned char)*typed) || isdigit((unsigned char)*meant)) return false;
    if (typed[0] == meant[1] && typed[1] == meant[0] && strcmp(typed + 2, meant + 2) == 0) return true;
    if (!is_long) return false;
    if (strcmp(typed + 1, meant + 1) == 0) return are_neighbouring_keys(*typed, *meant);
    return typed != word && strlen(word) > SHORTEST_MISTYPED &&
           (strcmp(typed + 1, meant) == 0 || strcmp(typed, meant + 1) == 0);
}

static bool is_synonym(const char *name, const char *candidate)
{
    for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
        if (strcmp(synonyms[i][0], name) == 0) return strcmp(synonyms[i][1], candidate) == 0;
    return false;
}

/* A function of a module, such as linalg.norm, is what its last word alone means. */
static bool lacks_only_module(const char *name, const char *candidate)
{
    const char *dot = strchr(candidate, '.');
    return dot && strcmp(dot + 1, name) == 0;
}

void tsr_suggestion_consider_builtin(tsr_suggestion *suggestion, const char *candidate)
{
    const char *name = suggestion->name;
    if (!*name || strcmp(name, candidate) == 0) return;
    const bool is_sure = is_synonym(name, candidate);
    if (!is_sure && suggestion->best && suggestion->distance <= 1) return;
    const bool is_respelt = strlen(name) > 2 && differ_only_in_case_and_underscores(name, candidate);
    if (!is_sure && !is_respelt && !is_slip(name, candidate) && !lacks_only_module(name, candidate)) return;
    suggestion->best = candidate;
    suggestion->distance = !is_sure;
}

const char *tsr_suggestion_text(tsr_suggestion *suggestion, const char *otherwise)
{
    if (!suggestion->best) return otherwise;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?", suggestion->best);
    return suggestion->text;
}
