#include "dist/planner/routes.h"

/* Elements that one cell copies from a block or a message to their destination. */
typedef struct delivery {
    const tsr_fragment *fragment;
    const tsr_address *to;
    tsr_dtype dtype;
    int phase; /* The deliveries of one phase share a launch. Phase 0 runs before the messages are awaited. */
} delivery;

typedef struct delivery_list {
    TSR_LIST(delivery) items;
    bool adds;
    int phases;
} delivery_list;

void tsr_routes_add(tsr_routes *routes, tsr_dtype dtype, const tsr_endpoint *to, const tsr_endpoint *from,
                    int image_count, const tsr_image *images)
{
    tsr_planner *planner = routes->planner;
    tsr_arena *arena = planner->script.arena;
    const tsr_image itself = {.box = tsr_box_whole(&to->boxes->shape)};
    if (!images) {
        images = &itself;
        image_count = 1;
    }
    const int source = tsr_planner_value(planner, dtype, from->boxes);
    planner->placed.at[source].buffer = from->array + 1;
    planner->placed.at[source].storage = tsr_arena_copy(arena, &from->storage, sizeof from->storage);
    tsr_piece *pieces = TSR_NEW(arena, tsr_piece, image_count);
    for (int i = 0; i < image_count; i++) {
        pieces[i] = (tsr_piece){images[i].box, source, tsr_view_whole(&to->boxes->shape)};
        memcpy(pieces[i].view.offset, images[i].shift, sizeof images[i].shift);
    }
    const tsr_need need = {to->boxes, .load = tsr_term_pieces(&planner->script, image_count, pieces)};
    tsr_address address = {to->array, .offset = to->storage.offset};
    memcpy(address.stride, to->storage.stride, sizeof to->storage.stride);
    (void)TSR_PUSH(arena, routes->needs, need);
    (void)TSR_PUSH(arena, routes->destinations, address);
}

/* A launch stores an element once, so additions to the same elements go in successive phases. */
static int phase_of(const delivery_list *list, const delivery *next)
{
    if (!list->adds) return next->fragment->is_remote;
    int phase = 1;
    for (int i = 0; i < list->items.count; i++) {
        const delivery *earlier = &list->items.at[i];
        if (earlier->phase < phase || earlier->to->buffer != next->to->buffer) continue;
        tsr_box shared = earlier->fragment->box;
        if (tsr_box_intersect(&shared, &next->fragment->box)) phase = earlier->phase + 1;
    }
    return phase;
}

static delivery_list list_deliveries(const tsr_routes *routes, bool adds)
{
    delivery_list list = {.adds = adds};
    for (int i = 0; i < routes->needs.count; i++) {
        const tsr_need *need = &routes->needs.at[i];
        for (int f = 0; f < need->fragments.count; f++) {
            delivery next = {&need->fragments.at[f], &routes->destinations.at[i], need->load->dtype, 0};
            next.phase = phase_of(&list, &next);
            if (next.phase >= list.phases) list.phases = next.phase + 1;
            (void)TSR_PUSH(routes->planner->script.arena, list.items, next);
        }
    }
    return list;
}

static void launch_phase(tsr_planner *planner, const delivery_list *list, int phase)
{
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++) {
        tsr_kernel kernel = {0};
        TSR_LIST(tsr_cell) cells = {0};
        for (int i = 0; i < list->items.count; i++) {
            const delivery *next = &list->items.at[i];
            if (next->phase != phase || (int)next->dtype != dtype) continue;
            if (!kernel.code) kernel = tsr_kernel_copy(planner->keep, next->dtype, list->adds);
            const tsr_box *box = &next->fragment->box;
            const tsr_cell cell = tsr_cell_make(planner->keep, &kernel, box->ndim, box->lo, box->hi, 0,
                                                (const tsr_address *[]){&next->fragment->address, next->to, next->to});
            (void)TSR_PUSH(planner->keep, cells, cell);
        }
        tsr_planner_launch(planner, &(tsr_launch){kernel, cells.count, .cells = cells.at}, NULL);
    }
}

void tsr_routes_lower(tsr_routes *routes)
{
    tsr_planner *planner = routes->planner;
    tsr_messages *messages = tsr_exchange_begin(planner, routes->needs.count, routes->needs.at);
    const delivery_list list = list_deliveries(routes, false);
    launch_phase(planner, &list, 0);
    tsr_messages_wait(planner, messages);
    launch_phase(planner, &list, 1);
}

tsr_step *tsr_lower_routes(tsr_planner *planner, const tsr_routing *routing)
{
    for (int array = 0; array < routing->array_count; array++) tsr_planner_buffer(planner, TSR_SPACE_TENSOR, 0);
    tsr_routes routes = {.planner = planner};
    routing->add_routes(&routes, routing->argument);
    tsr_planner_note(planner, "packing and sending the parts for other ranks");
    tsr_messages *messages = tsr_exchange_begin(planner, routes.needs.count, routes.needs.at);
    const delivery_list list = list_deliveries(&routes, routing->adds);
    tsr_planner_note(planner, "copying the parts that stay on a rank");
    launch_phase(planner, &list, 0);
    tsr_step *first_half = planner->first_step;

    planner->first_step = planner->last_step = NULL;
    tsr_planner_note(planner, "receiving and unpacking the parts from other ranks");
    tsr_messages_wait(planner, messages);
    for (int phase = 1; phase < list.phases; phase++) launch_phase(planner, &list, phase);
    tsr_step *second_half = planner->first_step;
    planner->first_step = first_half;
    return second_half;
}
