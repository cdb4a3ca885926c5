/* The function table has no twins, and docs/functions.md is what it says. With --write, this writes that page. */
#include <stdio.h>
#include <stdlib.h>

#include "src/array/function.h"
#include "tests/support/check.h"

enum { MOST_ROWS = 2048, MOST_BYTES = 1 << 20 };

static const char page_path[] = TSR_TEST_DIR "/../docs/functions.md";
static const char introduction[] =
    "# Functions\n\n"
    "Every function of [the language](language.md#functions) and of [arrays](arrays.md), with its parameters and what "
    "it\n"
    "sends between ranks. Parameters after a `[` may be left out, and `ddof|correction` answers to both words. A form\n"
    "such as `a.sum` is a method or an attribute, and `ufunc` stands for any name in the first table.\n\n"
    "`test_function_table --write`, which the tests' build makes, writes this page from the function table.\n";

static const tsr_function *rows[MOST_ROWS];
static int row_count;

static int compare_rows(const void *left, const void *right)
{
    const tsr_function *a = *(const tsr_function *const *)left, *b = *(const tsr_function *const *)right;
    const int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : (a->forms & TSR_FORM_BOTH) - (b->forms & TSR_FORM_BOTH);
}

static void collect_rows(void)
{
    for (const tsr_function_list *list = tsr_function_lists(); list; list = list->next)
        for (const tsr_function *row = list->rows; row->name && row_count < MOST_ROWS; row++) rows[row_count++] = row;
    qsort((void *)rows, (size_t)row_count, sizeof(const tsr_function *), compare_rows);
}

static tsr_label parameters_of(const tsr_function *row, int first)
{
    tsr_label text = {""};
    int count = first;
    for (; row->parameters[count]; count++) {
        const char *name = *row->parameters[count] == '*' ? "…" : row->parameters[count];
        const int word = (int)strcspn(name, "|");
        text = tsr_label_of("%s%s%s%.*s%s%s", text.text, count > first ? ", " : "", count == row->required ? "[" : "",
                            word, name, name[word] ? "\\" : "", name + word);
    }
    return tsr_label_of("%s%s", text.text, count > row->required && count > first ? "]" : "");
}

static void write_row(FILE *page, const tsr_function *row)
{
    const bool is_ufunc_method = strncmp(row->name, "ufunc.", strlen("ufunc.")) == 0;
    const char *object = is_ufunc_method ? "" : "a.";
    const char *comma = row->forms & TSR_FORM_FUNCTION ? ", " : "";
    fputs("| ", page);
    if (row->forms & TSR_FORM_SUBSCRIPT) fprintf(page, "`%s[%s]`", row->name, row->parameters[0]);
    if (row->forms & TSR_FORM_FUNCTION) fprintf(page, "`%s(%s)`", row->name, parameters_of(row, 0).text);
    if (row->forms & TSR_FORM_METHOD && !*comma)
        fprintf(page, "`%s%s(%s)`", object, row->name, parameters_of(row, 1).text);
    else if (row->forms & (TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE))
        fprintf(page, "%s`%s%s`", comma, object, row->name);
    fprintf(page, " | %s |\n", row->communicates);
}

/* Ufuncs of one arity share their parameters, and what they send. */
static void write_ufuncs(FILE *page, int arity)
{
    const tsr_function *last = NULL;
    fputs("|", page);
    for (int i = 0; i < row_count; i++) {
        if (!(rows[i]->forms & TSR_FORM_UFUNC) || rows[i]->required != arity) continue;
        if (last) check_true(strcmp(last->communicates, rows[i]->communicates) == 0);
        last = rows[i];
        fprintf(page, " `%s`", last->name);
    }
    if (last) fprintf(page, " | `%s` | %s |\n", parameters_of(last, 0).text, last->communicates);
}

/* NULL for `module` stands for the names that have no dot. */
static void write_section(FILE *page, const char *title, const char *module)
{
    fprintf(page, "\n## %s\n\n| Call | What is communicated |\n|---|---|\n", title);
    for (int i = 0; i < row_count; i++) {
        const tsr_function *row = rows[i];
        const bool belongs = module ? strncmp(row->name, module, strlen(module)) == 0 : !strchr(row->name, '.');
        const bool has_name = row->forms & (TSR_FORM_BOTH | TSR_FORM_ATTRIBUTE | TSR_FORM_SUBSCRIPT);
        if (belongs && has_name && !(row->forms & TSR_FORM_UFUNC)) write_row(page, row);
    }
}

static void write_page(FILE *page)
{
    fprintf(page, "%s\n## Ufuncs\n\n| Names | Parameters | What is communicated |\n|---|---|---|\n", introduction);
    write_ufuncs(page, 1);
    write_ufuncs(page, 2);
    write_section(page, "Other functions, methods and attributes", NULL);
    tsr_label module = {"?"};
    for (int i = 0; i < row_count; i++) {
        const char *name = rows[i]->name;
        const int length = (int)strcspn(name, ".");
        if (!name[length] || strncmp(name, module.text, strlen(module.text)) == 0) continue;
        module = tsr_label_of("%.*s.", length, name);
        write_section(page, tsr_label_of("%.*s", length, name).text, module.text);
    }
}

static void no_name_has_one_form_twice(void **state)
{
    (void)state;
    const int members = TSR_FORM_METHOD | TSR_FORM_ATTRIBUTE;
    check_true(row_count > 0 && row_count < MOST_ROWS);
    for (int i = 0; i < row_count; i++)
        for (int j = i + 1; j < row_count && strcmp(rows[i]->name, rows[j]->name) == 0; j++) {
            const int a = rows[i]->forms, b = rows[j]->forms;
            const bool are_functions = a & b & TSR_FORM_FUNCTION && !((a ^ b) & TSR_FORM_PYTHON);
            check_that(!are_functions && !(a & members && b & members), "%s has two rows", rows[i]->name);
        }
}

static void the_manual_is_current(void **state)
{
    (void)state;
    static char wanted[MOST_BYTES], found[MOST_BYTES];
    FILE *memory = fmemopen(wanted, sizeof wanted, "w");
    write_page(memory);
    fclose(memory);
    FILE *page = fopen(page_path, "r");
    check_true(page != NULL);
    found[fread(found, 1, sizeof found - 1, page)] = '\0';
    fclose(page);
    check_that(strcmp(found, wanted) == 0, "%s is out of date; run test_function_table --write", page_path);
}

int main(int argc, char **argv)
{
    collect_rows();
    if (argc > 1 && strcmp(argv[1], "--write") == 0) {
        FILE *page = fopen(page_path, "w");
        if (page) write_page(page);
        return !page || fclose(page) != 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_name_has_one_form_twice),
                                       cmocka_unit_test(the_manual_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
