#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "values.h"

const char usage[] =
    "usage: tessera info    [--json] [--device KIND] [--threads N]\n"
    "       tessera eval    [options] (-e 'PROGRAM' | FILE.tsr)\n"
    "       tessera explain [options] [--ranks N] (-e 'PROGRAM' | FILE.tsr)\n"
    "\n"
    "Run a program in a subset of NumPy on tensors that span MPI ranks: under mpirun or srun, or alone.\n"
    "  info      show each rank's cores and device\n"
    "  eval      run the program\n"
    "  explain   print its plan for N ranks, reading only the inputs' headers\n"
    "\n"
    "options:\n"
    "  -e 'PROGRAM'          the program's text, in place of a file\n"
    "  -i NAME=PATH          load an input from FILE.npy, or FILE:/name in HDF5, netCDF or MATLAB 7.3;\n"
    "                        a * in FILE stacks all the files that match\n"
    "  --layout NAME=PARTS   cut an input's axes into so many parts, such as 1,0,1; 0 is as many as suit\n"
    "  -o NAME=PATH          save a variable when the program ends\n"
    "  --set NAME=NUMBER     give the program a parameter, as a Python number\n"
    "  --device KIND         auto (the default), native, cuda or opencl; KIND:INDEX names one device\n"
    "  --threads N           threads a rank; the default is its share of the cores\n"
    "  --repeat N            run the program N times, as in a loop around it\n"
    "  --memory-limit SIZE   the most tensor and work memory for one rank, such as 512M\n"
    "  --reproducible        sums and means that are the same bits for any ranks, threads and device\n"
    "  --ranks-per-node N    for explain, the size of a node; for eval, treat each N ranks of a host as one\n"
    "  --stats FILE          write times, bytes and counts as JSON\n"
    "  -h, --help            show this text\n"
    "  --version             show the version\n"
    "\n"
    "example:\n"
    "  mpirun -np 4 tessera eval -i a=a.npy -o c=c.npy -e 'c = a @ a.T; print(c.sum())'\n"
    "\n"
    "Exit status: 0 on success, 1 for a failed run, 2 for wrong usage.\n";

enum {
    SET = 256,
    LAYOUT,
    DEVICE,
    THREADS,
    REPEAT,
    MEMORY_LIMIT,
    REPRODUCIBLE,
    STATS,
    RANKS,
    RANKS_PER_NODE,
    JSON,
    VERSION
};

static const struct option long_options[] = {
    {"set", required_argument, NULL, SET},
    {"layout", required_argument, NULL, LAYOUT},
    {"device", required_argument, NULL, DEVICE},
    {"threads", required_argument, NULL, THREADS},
    {"repeat", required_argument, NULL, REPEAT},
    {"memory-limit", required_argument, NULL, MEMORY_LIMIT},
    {"reproducible", no_argument, NULL, REPRODUCIBLE},
    {"stats", required_argument, NULL, STATS},
    {"ranks", required_argument, NULL, RANKS},
    {"ranks-per-node", required_argument, NULL, RANKS_PER_NODE},
    {"json", no_argument, NULL, JSON},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION},
    {NULL, 0, NULL, 0},
};

/* The first problem stands. */
__attribute__((format(printf, 2, 3))) static void refuse(options *all, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!all->problem[0]) vsnprintf(all->problem, sizeof all->problem, format, arguments);
    va_end(arguments);
}

static bool gives_value(const binding *each)
{
    return each->kind == BINDING_INPUT || each->kind == BINDING_NUMBER;
}

static void check_for_clash(options *all, const binding *added)
{
    for (const binding *earlier = all->bindings; earlier < added && gives_value(added); earlier++)
        if (gives_value(earlier) && strcmp(earlier->name, added->name) == 0)
            refuse(all, "'%s' is given a value twice", added->name);
}

static void give_layout(options *all, const binding *layout)
{
    for (binding *input = all->bindings; input < all->bindings + all->binding_count; input++) {
        if (input->kind != BINDING_INPUT || strcmp(input->name, layout->name) != 0) continue;
        if (input->ndim > 0) refuse(all, "'%s' is given a layout twice", layout->name);
        if (!parse_parts(layout->text, &input->ndim, input->parts))
            refuse(all, "--layout %s=%s: expected a count for each axis, such as 1,0,1", layout->name, layout->text);
        return;
    }
    refuse(all, "--layout names '%s', which is no input of -i", layout->name);
}

static void add_binding(options *all, int kind, const char *form, const char *argument)
{
    size_t length = 0;
    while (isalnum((unsigned char)argument[length]) || argument[length] == '_' || argument[length] & 0x80) length++;
    if (length == 0 || isdigit((unsigned char)*argument) || argument[length] != '=' || !argument[length + 1]) {
        refuse(all, "expected %s, with a variable's name, but got '%s'", form, argument);
        return;
    }
    binding *added = &all->bindings[all->binding_count];
    *added = (binding){.kind = kind, .name = strndup(argument, length), .text = argument + length + 1};
    if (!added->name) {
        refuse(all, "out of memory");
        return;
    }
    all->binding_count++;
    if (kind == BINDING_NUMBER && !parse_number(added->text, &added->number))
        refuse(all, "--set %s: expected a number such as 3, 2.5e-3, 1+2j or True, with integers within 64 bits",
               argument);
    check_for_clash(all, added);
}

static void set_count(options *all, const char *option, const char *argument, int *count)
{
    if (!parse_count(argument, count))
        refuse(all, "%s takes a whole number from 1 to 2147483647, not '%s'", option, argument);
}

static void set_device(options *all, const char *argument)
{
    static const char *const kinds[] = {"auto", "native", "cuda", "opencl"};
    const size_t length = strcspn(argument, ":");
    all->context.device = argument;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strlen(kinds[i]) == length && strncmp(argument, kinds[i], length) == 0) return;
    refuse(all, "--device takes auto, native, cuda or opencl, not '%s'", argument);
}

static void set_program(options *all, const char **place, const char *argument)
{
    if (all->program_text || all->program_file)
        refuse(all, "give one program, with -e or as a file; '%s' is a second", argument);
    *place = argument;
}

static void take_option(options *all, int code, const char *argument, const char *word)
{
    switch (code) {
    case 1: set_program(all, &all->program_file, argument); break;
    case 'e': set_program(all, &all->program_text, argument); break;
    case 'i': add_binding(all, BINDING_INPUT, "-i NAME=PATH", argument); break;
    case 'o': add_binding(all, BINDING_OUTPUT, "-o NAME=PATH", argument); break;
    case SET: add_binding(all, BINDING_NUMBER, "--set NAME=NUMBER", argument); break;
    case LAYOUT: add_binding(all, BINDING_LAYOUT, "--layout NAME=PARTS", argument); break;
    case DEVICE: set_device(all, argument); break;
    case THREADS: set_count(all, "--threads", argument, &all->context.threads); break;
    case REPEAT: set_count(all, "--repeat", argument, &all->repeat); break;
    case RANKS: set_count(all, "--ranks", argument, &all->ranks); break;
    case RANKS_PER_NODE: set_count(all, "--ranks-per-node", argument, &all->ranks_per_node); break;
    case MEMORY_LIMIT:
        if (!parse_size(argument, &all->context.memory_limit))
            refuse(all, "--memory-limit takes a size such as 512M or 1.5G, not '%s'", argument);
        break;
    case REPRODUCIBLE: all->context.reproducible = 1; break;
    case STATS: all->stats_file = argument; break;
    case JSON: all->json = true; break;
    case 'h': all->action = ACTION_HELP; break;
    case VERSION: all->action = ACTION_VERSION; break;
    case ':': refuse(all, "%s needs a value", word); break;
    default: refuse(all, "unknown option '%s'", word); break;
    }
}

static void take_action(options *all, const char *word)
{
    static const struct {
        const char *word;
        action action;
    } actions[] = {{"info", ACTION_INFO}, {"eval", ACTION_EVAL},   {"explain", ACTION_EXPLAIN},  {"help", ACTION_HELP},
                   {"-h", ACTION_HELP},   {"--help", ACTION_HELP}, {"--version", ACTION_VERSION}};
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        all->action = actions[i].action;
        if (strcmp(word, actions[i].word) == 0) return;
    }
    refuse(all, "unknown command '%s'; the commands are info, eval and explain", word);
}

static void check_combination(options *all)
{
    const bool has_program = all->program_text || all->program_file;
    if (all->action == ACTION_HELP || all->action == ACTION_VERSION) return;
    if (all->action == ACTION_INFO && (has_program || all->binding_count || all->stats_file || all->repeat > 1))
        refuse(all, "info takes no program, nor any option of one");
    if (all->action != ACTION_INFO && !has_program) refuse(all, "no program is given; pass -e 'PROGRAM' or FILE.tsr");
    if (all->action != ACTION_INFO && all->json)
        refuse(all, "--json is an option of info; --stats FILE gives JSON here");
    if (all->action != ACTION_EXPLAIN && all->ranks)
        refuse(all, "--ranks is an option of explain; to run on N ranks, start tessera with mpirun -np N");
}

void options_parse(int argc, char **argv, options *out)
{
    /* The ranks compare their arguments once, and then make the same calls. */
    *out = (options){.repeat = 1, .context = {.size = sizeof out->context, .bind_caller = 1, .trusts_ranks = 1}};
    out->bindings = calloc((size_t)argc + 1, sizeof *out->bindings);
    if (argc < 2 || !out->bindings) {
        refuse(out, argc < 2 ? "no command is given; the commands are info, eval and explain" : "out of memory");
        return;
    }
    take_action(out, argv[1]);
    optind = 2;
    while (!out->problem[0] && optind < argc) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, "-:e:i:o:h", long_options, NULL);
        if (code == -1) break;
        take_option(out, code, optarg, word);
    }
    for (int i = optind; i < argc; i++) set_program(out, &out->program_file, argv[i]); /* after "--" */
    for (int i = 0; i < out->binding_count; i++)
        if (out->bindings[i].kind == BINDING_LAYOUT) give_layout(out, &out->bindings[i]);
    out->context.ranks_per_node = out->ranks_per_node;
    check_combination(out);
}

void options_release(options *all)
{
    for (int i = 0; i < all->binding_count; i++) free(all->bindings[i].name);
    free(all->bindings);
}
