/* Most changes to bytes give text that does not parse. Putting another number or name in the place of one mostly
 * does, and so reaches the planner. */
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const char *const numbers[] = {"0",     "1",      "2",         "3",     "5",         "-1",    "-2",
                                      "-7",    "4097",   "2**20",     "2**31", "(2**32+1)", "2**40", "2**58",
                                      "2**62", "-2**63", "(2**63-1)", "2**63", "None",      "0.5",   "1e308",
                                      "nan",   "-inf",   "1j",        "True",  "(0,1)",     "()",    "b[0]"};
static const char *const operands[] = {"a",
                                       "b",
                                       "c",
                                       "x",
                                       "y",
                                       "a.T",
                                       "a[0,0]",
                                       "a[:0]",
                                       "c[::-2,1:]",
                                       "(a>0)",
                                       "eye(2**28)",
                                       "arange(2**50)",
                                       "ones((1,)*16)",
                                       "roll(a,1)",
                                       "b[:,None]",
                                       "broadcast_to(b,(2**40,5))",
                                       "c.reshape(6,5)",
                                       "pad(a,2)",
                                       "[a,a]",
                                       "[]",
                                       "(x if b[0] else y)",
                                       "(0<x<=y)",
                                       "(x is None)",
                                       "f'{x:+08.2f}'",
                                       "f'{y!r:>{x}}'",
                                       "list(zip(a,b))",
                                       "c.imag",
                                       "a.ravel()",
                                       "random.randn(6,5)",
                                       "random.permutation(b)"};
/* One of these may be put before a line, with its indentation. */
static const char *const statements[] = {"if x: break",
                                         "if b[0] > 1: continue",
                                         "if y is None: return x",
                                         "else: y = x",
                                         "elif x: pass",
                                         "x.append(y)",
                                         "global x",
                                         "x[0] = 1",
                                         "x, y = y, x",
                                         "print(f'{x} {y=}')",
                                         "save('x', x)",
                                         "for y in (a, b): x = y"};

static size_t insert_statement(uint8_t *data, size_t size, size_t room, size_t at, const char *statement)
{
    while (at > 0 && data[at - 1] != '\n') at--;
    size_t indent = 0;
    while (at + indent < size && data[at + indent] == ' ') indent++;
    const size_t length = strlen(statement), added = indent + length + 1;
    if (size + added > room) return size;
    memmove(data + at + added, data + at, size - at);
    for (size_t i = 0; i < length; i++) data[at + indent + i] = (uint8_t)statement[i];
    data[at + added - 1] = '\n';
    return size + added;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (size == 0 || rand_r(&seed) % 4 == 0) return LLVMFuzzerMutate(data, size, room);
    size_t from = (size_t)rand_r(&seed) % size;
    if (rand_r(&seed) % 6 == 0)
        return insert_statement(data, size, room, from, statements[(size_t)rand_r(&seed) % COUNT(statements)]);
    /* The next number, or name of one letter. */
    while (from < size && !(isalnum(data[from]) && (from == 0 || !isalnum(data[from - 1])) &&
                            (isdigit(data[from]) || from + 1 == size || !isalnum(data[from + 1]))))
        from++;
    if (from == size) return LLVMFuzzerMutate(data, size, room);
    size_t to = from;
    while (to < size && isalnum(data[to])) to++;
    const size_t choice = (size_t)rand_r(&seed);
    const char *word = isdigit(data[from]) ? numbers[choice % COUNT(numbers)] : operands[choice % COUNT(operands)];
    const size_t length = strlen(word), grown = size - (to - from) + length;
    if (grown > room) return size;
    memmove(data + from + length, data + to, size - to);
    for (size_t i = 0; i < length; i++) data[from + i] = (uint8_t)word[i];
    return grown;
}
