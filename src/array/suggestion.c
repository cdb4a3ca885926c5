#include "src/array/suggestion.h"

#include <stdio.h>
#include <string.h>

#include "src/base/shape.h"

enum { LONGEST_COMPARED = 64 };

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

const char *tsr_suggestion_text(tsr_suggestion *suggestion, const char *otherwise)
{
    if (!suggestion->best) return otherwise;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?", suggestion->best);
    return suggestion->text;
}
