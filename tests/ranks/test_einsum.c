/* Einsum and the calls that are cases of it, against nested loops. */
#include <math.h>
#include <string.h>

#include "tests/support/reference.h"
#include "tests/support/trial.h"

/* A contraction, spelt out for the reference, and the call that must equal it. */
typedef struct product {
    const char *explicit; /* with an output, and no ellipsis */
    test_call *call;
    const char *subscripts; /* for einsum, if they differ */
    tsr_contract_options options;
} product;

/* Each letter has an extent of its own. A capital is an axis of extent 1 that is broadcast along its small letter. */
static int64_t extent_of(char letter)
{
    if (letter < 'a' || letter == 'u') return 1;
    return letter == 'z' ? 0 : letter >= 'i' && letter <= 'k' ? letter - 'i' + 4 : 2 + (letter == 'b' || letter == 'n');
}

static test_shape shape_of(const char *word)
{
    test_shape shape = {.ndim = (int)strcspn(word, ",-")};
    for (int axis = 0; axis < shape.ndim; axis++) shape.extent[axis] = extent_of(word[axis]);
    return shape;
}

static int64_t position_in(const char *word, const test_shape *shape, const char *letters, const int64_t *index)
{
    int64_t own[TSR_MAX_NDIM];
    for (int axis = 0; axis < shape->ndim; axis++)
        own[axis] = word[axis] < 'a' ? 0 : index[strchr(letters, word[axis]) - letters];
    return test_ravel(shape, own);
}

static test_value value_of(tsr_number number, test_value otherwise)
{
    if (number.kind == TSR_NUMBER_NONE) return otherwise;
    return number.kind == TSR_NUMBER_INT ? number.integer : number.real + I * number.imag;
}

static test_array *reference(const product *p, const test_trial *trial)
{
    char letters[TSR_MAX_NDIM + 1] = "";
    for (const char *c = p->explicit; *c; c++)
        if (*c >= 'a' && !strchr(letters, *c)) letters[strlen(letters)] = *c;
    const test_shape space = shape_of(letters);
    const tsr_dtype dtype = trial->before->dtype;
    test_array *want = test_array_zeros(dtype, trial->before->shape);
    int64_t count = 1;
    for (int axis = 0; axis < space.ndim; axis++) count *= space.extent[axis];
    for (int64_t point = 0; point < count; point++) {
        int64_t index[TSR_MAX_NDIM];
        test_unravel(&space, point, index);
        test_value term = value_of(p->options.alpha, 1);
        const char *word = p->explicit;
        for (int i = 0; trial->operands[i]; word += trial->operands[i++]->shape.ndim + 1) {
            const test_value x = trial->operands[i]->at[position_in(word, &trial->operands[i]->shape, letters, index)];
            const bool conjugate = (i == 0 && p->options.conjugate_a) || (i == 1 && p->options.conjugate_b);
            term = test_multiply(dtype, term, conjugate ? conjl(x) : x);
        }
        test_value *sum = &want->at[position_in(word + 1, &want->shape, letters, index)];
        *sum = test_add(dtype, *sum, term);
    }
    const test_value beta = value_of(p->options.beta, 0);
    for (int64_t i = 0; i < want->count && beta != 0; i++)
        want->at[i] = test_add(dtype, want->at[i], test_multiply(dtype, beta, trial->before->at[i]));
    return want;
}

static tsr_status einsum(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    const product *p = detail;
    int count = 0;
    while (operands[count]) count++;
    return tsr_einsum(out, p->subscripts ? p->subscripts : p->explicit, count, operands, &p->options);
}

static tsr_status matmul(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    return tsr_matmul(out, operands[0], operands[1], &((const product *)detail)->options);
}

static tsr_status dot_general(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    return tsr_dot_general(out, operands[0], operands[1], TSR_AXES(0, -1), TSR_AXES(3, 1), TSR_AXES(2), TSR_AXES(0),
                           &((const product *)detail)->options);
}

static tsr_status tensordot(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    return tsr_tensordot(out, operands[0], operands[1], TSR_AXES(1), TSR_AXES(-1), &((const product *)detail)->options);
}

/* The reference takes no conjugate unasked, so this asks vdot for the opposite. */
static tsr_status vdot(tsr_tensor *out, const tsr_tensor *const *operands, const void *detail)
{
    tsr_contract_options options = ((const product *)detail)->options;
    options.conjugate_a = !options.conjugate_a;
    return tsr_vdot(out, operands[0], operands[1], &options);
}

static void add_product(product given, tsr_dtype dtype, test_random *random)
{
    product *p = test_allocate(sizeof *p);
    *p = given;
    p->options.size = sizeof p->options;
    test_trial trial = {.call = p->call, .detail = p};
    const char *word = p->explicit;
    for (int i = 0; *word != '>'; word += strcspn(word, ",-") + 1)
        trial.operands[i++] = test_array_random(dtype, shape_of(word), random, -12, 12);
    const tsr_dtype result = p->options.dtype ? p->options.dtype : dtype;
    test_array *before = test_array_random(result, shape_of(word + 1), random, -12, 12);
    if (value_of(p->options.beta, 0) == 0 && test_tolerance(result) > 0 && before->count > 0) before->at[0] = NAN;
    trial.before = before;
    trial.want = reference(p, &trial);
    trial.tolerance = test_tolerance(result);
    test_add_trial(trial, "%s of %s", p->explicit, tsr_dtype_name(dtype));
}

static const product pairs[] = {{"ik,kj->ij", .call = matmul},      {"k,kj->j", .call = matmul},
                                {"ik,k->i", .call = matmul},        {"k,k->", .call = matmul},
                                {"aBik,bkj->abij", .call = matmul}, {"k,abkj->abj", .call = matmul},
                                {"iz,zj->ij", .call = matmul},      {"kiba,bajk->bij", .call = dot_general},
                                {"ika,jk->iaj", .call = tensordot}, {"ij,ij->", .call = vdot},
                                {"ik,jk->ji", .call = einsum},      {"bi,bi->b", .call = einsum},
                                {"i,j->ji", .call = einsum}};

static void products_match_in_every_dtype(void **state)
{
    (void)state;
    test_random random = {1};
    for (int i = 0; i < TEST_COUNT(pairs); i++)
        TEST_EACH_DTYPE (dtype) add_product(pairs[i], dtype, &random);
    test_run_trials(8);
}

static void options_scale_conjugate_and_widen(void **state)
{
    (void)state;
    test_random random = {2};
    for (int i = 0; i < TEST_COUNT(pairs); i++) {
        product p = pairs[i];
        p.options = (tsr_contract_options){.alpha = tsr_number_complex(0.5, -2),
                                           .beta = tsr_number_complex(1, 1),
                                           .conjugate_a = i % 3 != 0,
                                           .conjugate_b = i % 2};
        add_product(p, TSR_COMPLEX128, &random);
        p.options = (tsr_contract_options){.alpha = tsr_number_int(2), .beta = tsr_number_int(-(i % 2))};
        add_product(p, TSR_FLOAT16, &random);
        add_product(p, TSR_FLOAT64, &random);
        p.options.dtype = TSR_INT32;
        add_product(p, TSR_INT8, &random);
    }
    test_run_trials(4);
}

static void einsum_reads_numpys_subscripts(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"ij->ji", NULL},
                                           {"ij->", NULL},
                                           {"ii->i", NULL},
                                           {"ii->", "ii"},
                                           {"ji->ij", "ji"},
                                           {"->", ""},
                                           {",ij->ij", ",ij"},
                                           {"ik,kj->ij", " i k , k j "},
                                           {"ij,jk->ki", "aj,jZ"},
                                           {"iki,kjj->ij", NULL},
                                           {"ika,kjb->ij", NULL},
                                           {"iK,kj->ij", "ik,kj->ij"},
                                           {"iu,uj->iuj", NULL},
                                           {"abik,bkj->abij", "...ik,...kj"},
                                           {"iabk,Bk->iab", "i...k,...k->i..."},
                                           {"ni,nj,n->ij", NULL},
                                           {"ab,cd,ef,bc,de->af", NULL},
                                           {"i,j,k->kij", NULL},
                                           {"iz,z,j->ij", NULL},
                                           {"ia,jb,ab,ij->", NULL},
                                           {"bik,bkj,bja->aib", NULL},
                                           {"ab,ef,gh,bc,de,cd,fg,hl,lm,m,b->a", NULL}};
    test_random random = {3};
    for (int i = 0; i < TEST_COUNT(cases); i++) {
        add_product((product){cases[i][0], einsum, .subscripts = cases[i][1]}, TSR_INT32, &random);
        add_product((product){cases[i][0], einsum, .subscripts = cases[i][1]}, TSR_FLOAT64, &random);
    }
    test_run_trials(4);
}

static void float16_sums_in_float32(void **state)
{
    (void)state;
    static const product plain = {.options = {.size = sizeof(tsr_contract_options)}};
    test_array *a = test_array_zeros(TSR_FLOAT16, TEST_SHAPE(2, 6000));
    test_array *b = test_array_zeros(TSR_FLOAT16, TEST_SHAPE(6000));
    test_array *want = test_array_zeros(TSR_FLOAT16, TEST_SHAPE(2));
    for (int64_t i = 0; i < a->count; i++) a->at[i] = b->at[i / 2] = 1;
    want->at[0] = want->at[1] = 6000;
    test_add_trial((test_trial){matmul, &plain, {a, b}, .want = want}, "6000 ones");
    test_run_trials(1);
}

static void bad_contractions_are_refused(void **state)
{
    (void)state;
    tsr_tensor *a = test_tensor(test_array_zeros(TSR_FLOAT32, TEST_SHAPE(4, 5)));
    tsr_tensor *c = test_tensor(test_array_zeros(TSR_FLOAT32, TEST_SHAPE(4, 4)));
    const tsr_tensor *other = test_tensor(test_array_zeros(TSR_FLOAT64, TEST_SHAPE(4, 4)));
    check_error(tsr_matmul(c, a, a, NULL), TSR_ERR_SHAPE, "extent 5");
    check_error(tsr_matmul(a, c, c, NULL), TSR_ERR_SHAPE, "(4, 5)");
    check_error(tsr_matmul(c, c, other, NULL), TSR_ERR_DTYPE, "float64");
    check_error(tsr_vdot(c, a, c, NULL), TSR_ERR_SHAPE, "equally many");
    check_error(tsr_tensordot(c, a, a, TSR_AXES(1), TSR_NO_AXES, NULL), TSR_ERR_SHAPE, "pairs");
    check_error(tsr_dot_general(c, c, c, TSR_AXES(0), TSR_AXES(0), TSR_AXES(0), TSR_AXES(1), NULL), TSR_ERR_SHAPE,
                "both");
    check_error(tsr_einsum(c, "ik,kj->ij", TSR_TENSORS(a, a), NULL), TSR_ERR_SHAPE, "index k has extent 5");
    check_error(tsr_einsum(c, "ii", TSR_TENSORS(a), NULL), TSR_ERR_SHAPE, "index i");
    check_error(tsr_einsum(c, "ijk", TSR_TENSORS(a), NULL), TSR_ERR_SHAPE, "3 indices");
    check_error(tsr_einsum(c, "...->", TSR_TENSORS(a), NULL), TSR_ERR_SHAPE, "output");
    check_error(tsr_einsum(c, "ij,jk", TSR_TENSORS(a), NULL), TSR_ERR_ARGUMENT, "2 operands");
    check_error(tsr_einsum(c, "ij->ik", TSR_TENSORS(a), NULL), TSR_ERR_ARGUMENT, "k is in no operand");
    check_error(tsr_einsum(c, "ij->ii", TSR_TENSORS(a), NULL), TSR_ERR_ARGUMENT, "repeated");
    check_error(tsr_einsum(c, "i.j", TSR_TENSORS(a), NULL), TSR_ERR_ARGUMENT, "character 2");
    check_error(tsr_einsum(c, NULL, TSR_TENSORS(a), NULL), TSR_ERR_ARGUMENT, "NULL");
    test_release_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_in_every_dtype), cmocka_unit_test(options_scale_conjugate_and_widen),
        cmocka_unit_test(einsum_reads_numpys_subscripts), cmocka_unit_test(float16_sums_in_float32),
        cmocka_unit_test(bad_contractions_are_refused)};
    return test_ranks_main("einsum", tests, TEST_COUNT(tests));
}
