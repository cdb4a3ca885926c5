/* The command line. */
#ifndef TESSERA_COMMAND_OPTIONS_H
#define TESSERA_COMMAND_OPTIONS_H

#include <stdbool.h>
#include <tessera/core.h>

typedef enum action { ACTION_HELP, ACTION_VERSION, ACTION_INFO, ACTION_EVAL, ACTION_EXPLAIN } action;

/* One of -i, -o, --set and --layout. */
typedef struct binding {
    enum { BINDING_INPUT, BINDING_OUTPUT, BINDING_NUMBER, BINDING_LAYOUT } kind;
    char *name;
    const char *text; /* the path, or the number as it was typed */
    tsr_number number;
    int ndim, parts[TSR_MAX_NDIM]; /* an input's layout; `ndim` is 0 unless one was given */
    int is_rehearsed;              /* the parts were chosen for the program, and `shape` is then the input's */
    int64_t shape[TSR_MAX_NDIM];
} binding;

typedef struct options {
    action action;
    const char *program_text, *program_file, *stats_file;
    binding *bindings;
    int binding_count;
    int repeat;
    int ranks, ranks_per_node; /* 0 unless they were given */
    bool json;
    tsr_context_options context;
    char problem[1024]; /* empty unless the usage is wrong */
} options;

extern const char usage[];

/* The result borrows from `argv`. Release it even if it has a problem. */
void options_parse(int argc, char **argv, options *out);
void options_release(options *all);

#endif
