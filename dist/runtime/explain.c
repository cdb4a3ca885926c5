/* The schedules of a context, in words. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "dist/planner/phases.h"
#include "dist/runtime/runtime.h"

/* A run of notes is shown once if it comes this often in a row, as the steps of a loop do. */
enum { FEWEST_ROUNDS = 3, LONGEST_ROUND = 64 };

static tsr_label size_text(uint64_t bytes)
{
    return tsr_bytes_text((double)bytes);
}

static uint64_t most_work(const tsr_context *ctx, const tsr_schedule *schedule)
{
    uint64_t most = 0;
    for (int i = 0; i < (ctx->is_model ? ctx->machine.ranks : 1); i++)
        if (schedule->figures[i].work_bytes > most) most = schedule->figures[i].work_bytes;
    return most;
}

/* The text after its first character, or after the name of a value if it starts with one. */
static const char *skip_symbol(const char *text)
{
    const bool is_value = *text++ == 'v';
    while (is_value && isdigit((unsigned char)*text)) text++;
    return text;
}

/* Whether two notes differ only in the values that they name. Longer names cut a long text short sooner. */
static bool are_alike(const tsr_note *first, const tsr_note *second)
{
    if (first->bytes_received != second->bytes_received || first->bytes_sent != second->bytes_sent) return false;
    for (const char *a = first->text, *b = second->text; *a || *b; a = skip_symbol(a), b = skip_symbol(b)) {
        if (strcmp(a, "...") == 0 || strcmp(b, "...") == 0) return true;
        if (*a != *b) return false;
    }
    return true;
}

/* So many rounds of `length` notes each. */
struct repetition {
    int length, rounds;
};

/* The repetition that covers most notes from the first on, or else that note alone. */
static struct repetition find_repetition(const tsr_note *notes, int count)
{
    struct repetition best = {1, 1};
    for (int length = 1; length <= LONGEST_ROUND && length * FEWEST_ROUNDS <= count; length++) {
        int end = length;
        while (end < count && are_alike(&notes[end % length], &notes[end])) end++;
        const int rounds = end / length;
        if (rounds >= FEWEST_ROUNDS && length * rounds > best.length * best.rounds)
            best = (struct repetition){length, rounds};
    }
    return best;
}

static void print_note(const tsr_note *note, int number, FILE *stream)
{
    fprintf(stream, "  %d. %s", number, note->text);
    if (note->bytes_received) fprintf(stream, "; receives %s", size_text(note->bytes_received).text);
    if (note->bytes_sent >= 2 * note->bytes_received && note->bytes_sent > 0)
        fprintf(stream, "; sends %s", size_text(note->bytes_sent).text);
    fputc('\n', stream);
}

static void print_notes(const tsr_note *notes, int count, FILE *stream)
{
    for (int first = 0; first < count;) {
        const struct repetition found = find_repetition(notes + first, count - first);
        const int shown = first + found.length, end = first + found.length * found.rounds;
        for (int i = first; i < shown; i++) print_note(&notes[i], i + 1, stream);
        if (end > shown)
            fprintf(stream, "  %d to %d. like the last %d, %d more times\n", shown + 1, end, found.length,
                    found.rounds - 1);
        first = end;
    }
}

static void print_schedule(const tsr_context *ctx, const tsr_schedule *schedule, FILE *stream)
{
    fprintf(stream, "\nplan %" PRIu64 ": run %" PRIu64 " time%s, with %s of work memory\n", schedule->number,
            schedule->runs, schedule->runs == 1 ? "" : "s", size_text(most_work(ctx, schedule)).text);
    if (schedule->sampled_ranks > 0)
        fprintf(stream, "  the figures are from %d of the ranks, and another's may be larger\n",
                schedule->sampled_ranks);
    for (const tsr_port *port = schedule->ports.at; port < schedule->ports.at + schedule->ports.count; port++) {
        fprintf(stream, "  v%d, %s: %s %s", port->value,
                port->is_spare    ? "spare"
                : port->is_result ? "result"
                : port->writes    ? "updated"
                                  : "input",
                tsr_dtype_name(port->dtype), tsr_layout_text(port->layout).text);
        if (port->home != port->value) fprintf(stream, ", in the place of v%d", port->home);
        fputc('\n', stream);
    }
    print_notes(schedule->notes.at, schedule->notes.count, stream);
}

/* The schedule that was made next after number `after`, or NULL. */
static const tsr_schedule *next_schedule(const tsr_schedules *cache, uint64_t after)
{
    const tsr_schedule *next = NULL;
    for (const tsr_schedule *each = cache->newest; each; each = each->older)
        if (each->number > after && (!next || each->number < next->number)) next = each;
    return next;
}

tsr_status tsr_context_explain(const tsr_context *ctx, FILE *stream)
{
    if (!ctx || !stream) return tsr_fail(TSR_ERR_ARGUMENT, "%s: %s is NULL", __func__, ctx ? "stream" : "ctx");
    const tsr_schedules *cache = &ctx->runtime->cache;
    fprintf(stream, "%d rank%s; figures are for ", ctx->machine.ranks, ctx->machine.ranks == 1 ? "" : "s");
    if (ctx->is_model)
        fputs("the rank where each is largest\n", stream);
    else
        fprintf(stream, "rank %d\n", ctx->rank);
    uint64_t shown = 0;
    bool is_sampled = false;
    for (const tsr_schedule *each = next_schedule(cache, 0); each; each = next_schedule(cache, each->number), shown++) {
        print_schedule(ctx, each, stream);
        is_sampled |= each->sampled_ranks > 0;
    }
    if (shown < cache->added) fprintf(stream, "\n%" PRIu64 " earlier plans are no longer kept\n", cache->added - shown);
    if (is_sampled) fputs("\nthese totals are estimates, from a sample of the ranks", stream);
    fprintf(stream, "\nkernels: %" PRIu64 "\ncollectives: %" PRIu64 "\nbytes received: %s\npeak memory: %s\n",
            tsr_runtime_counter(ctx, TSR_COUNTER_KERNELS), tsr_runtime_counter(ctx, TSR_COUNTER_COLLECTIVES),
            size_text(tsr_runtime_counter(ctx, TSR_COUNTER_BYTES_RECEIVED)).text,
            size_text(tsr_runtime_counter(ctx, TSR_COUNTER_PEAK_BYTES)).text);
    fprintf(stream, "bytes sent: %s\n", size_text(tsr_runtime_counter(ctx, TSR_COUNTER_BYTES_SENT)).text);
    if (ctx->machine.nodes)
        fprintf(stream, "bytes from other nodes outside collectives, %s: %s\n",
                ctx->is_model ? "on the busiest node" : "on this rank",
                size_text(tsr_runtime_counter(ctx, TSR_COUNTER_BYTES_BETWEEN_NODES)).text);
    if (fflush(stream) != 0 || ferror(stream))
        return tsr_fail(TSR_ERR_FILE, "cannot write the explanation: %s", strerror(errno));
    return TSR_OK;
}
