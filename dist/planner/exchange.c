#include "dist/planner/exchange.h"

#include <stdlib.h>

#include "dist/planner/phases.h"
#include "dist/planner/scatter.h"
#include "dist/planner/tree.h"

enum { MESSAGE_ALIGNMENT = 64 };
/* A new section may merge with this many of the latest ones, which bounds the cost of a message with very many. */
enum { MERGE_WINDOW = 64 };

/* An array section: elements of one value that are packed densely into a message. The view has one axis for each stored
 * one, which it walks upwards; on a diagonal, the later stored indices follow the first one's axis. */
struct section {
    int value;
    tsr_view view;
    bool is_diagonal;
    size_t offset; /* Its place in the buffer of the messages, in bytes. */
};

/* Positions of a need that read their elements from a section. */
struct section_use {
    tsr_need *need;
    const tsr_piece *piece;
    tsr_box box;
    int section;
};

/* One piece of the load of one need, and the layout of the value that it reads. */
struct request {
    tsr_need *need;
    const tsr_piece *piece;
    const tsr_layout *stored;
    const tsr_layout *teams; /* It is NULL, unless the elements go down trees. */
};

/* A rank that this one may send to or receive from. Each rank takes its peers in turn, going round from itself, so that
 * the first messages do not all go to rank 0. In trees they go by rank, so that a team's members have one order. */
struct peer {
    int rank;
    bool is_receiver;
    int64_t turn;
};

/* The launch that packs all the sections of one dtype. */
struct packing {
    tsr_kernel kernel;
    TSR_LIST(tsr_cell) cells;
};

/* A message that is packed already, and a hash of its sections. */
struct packed {
    tsr_hash key;
    size_t offset, bytes;
};

struct exchange {
    tsr_planner *planner;
    tsr_post sends, receives;
    struct packing packings[TSR_DTYPE_COUNT];
    TSR_LIST(struct request) direct, in_trees;
    /* The requests that now share messages: all the direct ones, or one of the others. */
    const struct request *requests;
    int request_count;
    TSR_LIST(struct peer) peers;       /* A peer is listed once for each request that involves it. */
    struct packed *packed;             /* It is a hash table with two places for each of the peers. */
    TSR_LIST(struct section) sections; /* These and their uses belong to the message that is being listed. */
    TSR_LIST(struct section_use) uses;
};

static struct section section_of(const tsr_piece *piece, const tsr_box *box)
{
    tsr_view read = piece->view;
    tsr_view_crop(&read, box);
    struct section section = {piece->value, .view = {.shape.ndim = read.stored_ndim, .stored_ndim = read.stored_ndim}};
    tsr_view *view = &section.view;
    for (int j = 0; j < read.stored_ndim; j++) {
        view->shape.extent[j] = 1;
        view->axis[j] = -1;
        view->offset[j] = read.offset[j];
        if (read.axis[j] < 0) continue;
        int first = 0;
        while (read.axis[first] != read.axis[j]) first++;
        const int64_t count = read.shape.extent[read.axis[j]];
        const bool descends = read.step[first] < 0;
        view->shape.extent[first] = count;
        view->axis[j] = first;
        view->step[j] = descends ? -read.step[j] : read.step[j];
        if (descends) view->offset[j] += read.step[j] * (count - 1);
        section.is_diagonal = section.is_diagonal || first != j;
    }
    return section;
}

/* Grow `into` to cover `other` too, if that sends no more than the two would apart. The shifted faces that a stencil
 * reads thus travel as one. */
static bool merge_sections(struct section *into, const struct section *other)
{
    const tsr_view *a = &into->view;
    const tsr_view *b = &other->view;
    if (into->value != other->value) return false;
    if (into->is_diagonal || other->is_diagonal) return tsr_view_equal(a, b);
    tsr_view both = *a;
    for (int j = 0; j < a->stored_ndim; j++) {
        const int64_t step = tsr_max64(tsr_max64(a->step[j], b->step[j]), 1);
        if ((a->step[j] && b->step[j] && a->step[j] != b->step[j]) || (a->offset[j] - b->offset[j]) % step != 0)
            return false;
        const int64_t last = tsr_max64(a->offset[j] + a->step[j] * (a->shape.extent[j] - 1),
                                       b->offset[j] + b->step[j] * (b->shape.extent[j] - 1));
        both.offset[j] = tsr_min64(a->offset[j], b->offset[j]);
        both.shape.extent[j] = (last - both.offset[j]) / step + 1;
        both.axis[j] = last > both.offset[j] ? j : -1;
        both.step[j] = last > both.offset[j] ? step : 0;
    }
    if (tsr_shape_count(&both.shape) > tsr_shape_count(&a->shape) + tsr_shape_count(&b->shape)) return false;
    into->view = both;
    return true;
}

static int add_section(struct exchange *exchange, const struct section *section)
{
    for (int i = exchange->sections.count - 1; i >= 0 && i >= exchange->sections.count - MERGE_WINDOW; i--)
        if (merge_sections(&exchange->sections.at[i], section)) return i;
    return TSR_PUSH(exchange->planner->script.arena, exchange->sections, *section);
}

/* A rank reads its own replica if it has one. Otherwise the holders of a block take the receivers in turn. */
static bool supplies(const tsr_layout *stored, int sender, int receiver)
{
    if (stored->copies == 1) return true;
    const tsr_replica replica = tsr_layout_replica(stored, sender);
    if (replica.first == tsr_layout_replica(stored, receiver).first) return sender == receiver;
    return receiver % replica.count == replica.index;
}

/* Set `box` to the positions of a request that `sender` serves for `receiver`, and say whether there are any. */
static bool served_box(const struct request *request, int sender, int receiver, tsr_box *box)
{
    return supplies(request->stored, sender, receiver) && tsr_layout_box(request->need->where, receiver, box) &&
           tsr_box_intersect(box, &request->piece->box) &&
           tsr_layout_preimage(request->stored, &request->piece->view, sender, box);
}

/* List one message's sections, and say whether there are any. Its sender and its receiver make the same list. */
static bool list_sections(struct exchange *exchange, int sender, int receiver)
{
    tsr_planner *planner = exchange->planner;
    exchange->sections.count = exchange->uses.count = 0;
    for (int i = 0; i < exchange->request_count; i++) {
        const struct request *request = &exchange->requests[i];
        tsr_box box;
        if (!served_box(request, sender, receiver, &box)) continue;
        const struct section section = section_of(request->piece, &box);
        const struct section_use use = {request->need, request->piece, box, add_section(exchange, &section)};
        (void)TSR_PUSH(planner->script.arena, exchange->uses, use);
    }
    return exchange->sections.count > 0;
}

/* Give the listed sections their places at the end of a post's buffer, and return where they start. */
static size_t place_sections(struct exchange *exchange, tsr_post *post)
{
    tsr_planner *planner = exchange->planner;
    if (post->buffer < 0) post->buffer = tsr_planner_buffer(planner, TSR_SPACE_WORK, 0);
    const size_t start = (post->bytes + MESSAGE_ALIGNMENT - 1) / MESSAGE_ALIGNMENT * MESSAGE_ALIGNMENT;
    post->bytes = start;
    for (int i = 0; i < exchange->sections.count; i++) {
        struct section *section = &exchange->sections.at[i];
        const size_t size = tsr_dtype_size(planner->script.values.at[section->value].dtype);
        section->offset = (post->bytes + size - 1) / size * size;
        post->bytes = section->offset + (size_t)tsr_shape_count(&section->view.shape) * size;
    }
    planner->buffers.at[post->buffer].bytes = post->bytes;
    return start;
}

/* Where a section's own positions lie in the buffer of the messages. */
static tsr_address packed_address(const tsr_planner *planner, const struct section *section, int buffer)
{
    const size_t size = tsr_dtype_size(planner->script.values.at[section->value].dtype);
    tsr_address address = {buffer, .offset = (int64_t)(section->offset / size)};
    tsr_shape_strides(&section->view.shape, planner->placed.at[section->value].layout->order, address.stride);
    return address;
}

static tsr_fragment fragment_of(const tsr_planner *planner, const struct section_use *use,
                                const struct section *section, int buffer)
{
    const tsr_address packed = packed_address(planner, section, buffer);
    tsr_fragment fragment = {use->box, {buffer, .offset = packed.offset}, true};
    tsr_view read = use->piece->view;
    tsr_view_crop(&read, &use->box);
    for (int j = 0; j < read.stored_ndim; j++) {
        if (section->view.axis[j] != j) continue;
        fragment.address.offset +=
            (read.offset[j] - section->view.offset[j]) / section->view.step[j] * packed.stride[j];
        if (read.axis[j] < 0) continue;
        const int64_t stride = read.step[j] / section->view.step[j] * packed.stride[j];
        fragment.address.stride[read.axis[j]] += stride;
        fragment.address.offset -= stride * use->box.lo[read.axis[j]];
    }
    return fragment;
}

static void plan_receive(struct exchange *exchange, int peer)
{
    tsr_planner *planner = exchange->planner;
    tsr_post *receives = &exchange->receives;
    if (!list_sections(exchange, peer, planner->rank)) return;
    tsr_message message = {peer, .offset = place_sections(exchange, receives)};
    message.bytes = receives->bytes - message.offset;
    if (exchange->requests->teams)
        message.relay = tsr_tree_relay(exchange->requests->teams, peer, planner->rank, &message.peer);
    (void)TSR_PUSH(planner->keep, receives->messages, message);
    for (int i = 0; i < exchange->uses.count; i++) {
        const struct section_use *use = &exchange->uses.at[i];
        const tsr_fragment fragment = fragment_of(planner, use, &exchange->sections.at[use->section], receives->buffer);
        (void)TSR_PUSH(planner->script.arena, use->need->fragments, fragment);
    }
}

static void pack_positions(struct exchange *exchange, const struct section *section, const tsr_box *box,
                           tsr_address from)
{
    tsr_planner *planner = exchange->planner;
    const tsr_dtype dtype = planner->script.values.at[section->value].dtype;
    struct packing *packing = &exchange->packings[dtype];
    if (!packing->kernel.code) packing->kernel = tsr_kernel_copy(planner->keep, dtype, false);
    const tsr_address to = packed_address(planner, section, exchange->sends.buffer);
    const tsr_cell cell = tsr_cell_make(planner->keep, &packing->kernel, box->ndim, box->lo, box->hi, 0,
                                        (const tsr_address *[]){&from, &to});
    (void)TSR_PUSH(planner->keep, packing->cells, cell);
}

static void pack_section(struct exchange *exchange, const struct section *section)
{
    tsr_planner *planner = exchange->planner;
    const tsr_box whole = tsr_box_whole(&section->view.shape);
    if (!planner->placed.at[section->value].scattered_by)
        pack_positions(exchange, section, &whole, tsr_planner_address(planner, section->value, &section->view));
    for (int i = 0; i < planner->spills.count; i++) {
        const tsr_spill *spill = &planner->spills.at[i];
        tsr_box part = whole;
        if (spill->value == section->value && tsr_view_preimage(&section->view, &spill->elements, &part))
            pack_positions(exchange, section, &part, tsr_spill_address(planner, spill, &section->view));
    }
}

/* The table's entry for the listed sections. It has no bytes if they are not packed yet. */
static struct packed *find_packed(const struct exchange *exchange)
{
    tsr_hash key = {0};
    for (int i = 0; i < exchange->sections.count; i++) {
        const tsr_view *view = &exchange->sections.at[i].view;
        tsr_hash_word(&key, (uint64_t)exchange->sections.at[i].value);
        for (int j = 0; j < view->stored_ndim; j++) {
            const int64_t walk[] = {view->axis[j], view->offset[j], view->step[j], view->shape.extent[j]};
            tsr_hash_bytes(&key, walk, sizeof walk);
        }
    }
    const size_t places = 2 * (size_t)exchange->peers.count;
    size_t at = key.low % places;
    while (exchange->packed[at].bytes > 0 && !tsr_hash_equal(exchange->packed[at].key, key)) at = (at + 1) % places;
    exchange->packed[at].key = key;
    return &exchange->packed[at];
}

/* Receivers of the same elements share one packed copy. */
static void plan_send(struct exchange *exchange, int peer)
{
    tsr_planner *planner = exchange->planner;
    const tsr_layout *teams = exchange->requests->teams;
    int parent = planner->rank;
    if (teams) tsr_tree_relay(teams, planner->rank, peer, &parent);
    if (parent != planner->rank || !list_sections(exchange, planner->rank, peer)) return;
    struct packed *packed = find_packed(exchange);
    if (packed->bytes == 0) {
        packed->offset = place_sections(exchange, &exchange->sends);
        packed->bytes = exchange->sends.bytes - packed->offset;
        for (int i = 0; i < exchange->sections.count; i++) pack_section(exchange, &exchange->sections.at[i]);
    }
    const tsr_message message = {peer, packed->offset, packed->bytes, {.is_in_tree = teams != NULL}};
    (void)TSR_PUSH(planner->keep, exchange->sends.messages, message);
}

static void add_peer(struct exchange *exchange, int rank, bool is_receiver)
{
    const tsr_planner *planner = exchange->planner;
    const int ahead = is_receiver ? rank - planner->rank : planner->rank - rank;
    const int64_t distance = ahead < 0 ? ahead + planner->machine->ranks : ahead;
    const struct peer peer = {rank, is_receiver, 2 * (exchange->requests->teams ? rank : distance) + is_receiver};
    if (distance > 0) (void)TSR_PUSH(planner->script.arena, exchange->peers, peer);
}

static void add_sender(void *exchange, int rank)
{
    add_peer(exchange, rank, false);
}

static void add_receiver(void *exchange, int rank)
{
    add_peer(exchange, rank, true);
}

static int compare_turns(const void *a, const void *b)
{
    const struct peer *first = a;
    const struct peer *second = b;
    return (first->turn > second->turn) - (first->turn < second->turn);
}

/* List the ranks that hold what this one needs of a request, and those that need what it holds. */
static void find_peers(struct exchange *exchange, const struct request *request)
{
    const int rank = exchange->planner->rank;
    const tsr_piece *piece = request->piece;
    tsr_box box;
    if (tsr_layout_box(request->need->where, rank, &box) && tsr_box_intersect(&box, &piece->box)) {
        tsr_view read = piece->view;
        tsr_view_crop(&read, &box);
        tsr_box wanted = {.ndim = read.stored_ndim};
        for (int j = 0; j < wanted.ndim; j++) tsr_view_stored_range(&read, j, &wanted.lo[j], &wanted.hi[j]);
        tsr_layout_visit(request->stored, &wanted, add_sender, exchange);
    }
    box = piece->box;
    if (tsr_layout_preimage(request->stored, &piece->view, rank, &box))
        tsr_layout_visit(request->need->where, &box, add_receiver, exchange);
}

/* Whether each rank's box in `where` reads just the elements that it holds through a view. */
static bool reads_own_block(tsr_planner *planner, const tsr_layout *stored, tsr_view view, const tsr_layout *where)
{
    const uint32_t broadcast = tsr_view_broadcast_axes(&view);
    for (int axis = view.shape.ndim - 1; axis >= 0; axis--)
        if (broadcast >> axis & 1) tsr_view_select(&view, axis, 0);
    const tsr_layout *held = tsr_planner_layout(planner, tsr_layout_through(stored, &view, TSR_ROW_MAJOR));
    if (!broadcast) return tsr_layout_same_boxes(held, where);
    return tsr_layout_same_boxes(held, tsr_planner_layout(planner, tsr_layout_project(where, broadcast)));
}

bool tsr_load_is_local(tsr_planner *planner, const tsr_term *load, const tsr_layout *where)
{
    for (const tsr_piece *piece = load->pieces; piece < load->pieces + load->piece_count; piece++) {
        const tsr_layout *stored = planner->placed.at[piece->value].layout;
        if (tsr_layout_is_replicated(stored)) continue;
        if (load->piece_count > 1 || !reads_own_block(planner, stored, piece->view, where)) return false;
    }
    return true;
}

/* Whether every rank holds all that it needs of a request. False may be wrong, which costs only a search for peers. */
static bool is_local_everywhere(tsr_planner *planner, const struct request *request)
{
    const tsr_layout *stored = request->stored;
    const tsr_layout *where = request->need->where;
    if (tsr_layout_is_replicated(stored)) return true;
    if (tsr_view_is_whole(&request->piece->view, &stored->shape)) return tsr_layout_same_boxes(stored, where);
    if (stored->copies == 1 || stored->table || where->table) return false;
    /* When a fold's result is broadcast back over its operand, the search would visit every replica in vain. */
    return reads_own_block(planner, stored, request->piece->view, where);
}

/* Add a piece's local fragment, and a request unless every rank holds what it needs of the piece. */
static void add_request(struct exchange *exchange, tsr_need *need, const tsr_piece *piece)
{
    tsr_planner *planner = exchange->planner;
    struct request request = {need, piece, .stored = planner->placed.at[piece->value].layout};
    tsr_fragment local = {.is_remote = false};
    const bool is_in_place_already = planner->placed.at[piece->value].scattered_by != NULL;
    if (!is_in_place_already && served_box(&request, planner->rank, planner->rank, &local.box)) {
        local.address = tsr_planner_address(planner, piece->value, &piece->view);
        (void)TSR_PUSH(planner->script.arena, need->fragments, local);
    }
    if (is_local_everywhere(planner, &request)) return;
    request.teams = tsr_tree_teams(planner, need);
    if (request.teams)
        (void)TSR_PUSH(planner->script.arena, exchange->in_trees, request);
    else
        (void)TSR_PUSH(planner->script.arena, exchange->direct, request);
}

static void plan_messages(struct exchange *exchange, int count, const struct request *requests)
{
    exchange->requests = requests;
    exchange->request_count = count;
    exchange->peers.count = 0;
    for (int i = 0; i < count; i++) find_peers(exchange, &requests[i]);
    if (exchange->peers.count == 0) return;
    exchange->planner->ranks_seen += (size_t)exchange->peers.count;
    qsort(exchange->peers.at, (size_t)exchange->peers.count, sizeof(struct peer), compare_turns);
    exchange->packed = TSR_NEW(exchange->planner->script.arena, struct packed, 2 * (size_t)exchange->peers.count);
    for (int i = 0; i < exchange->peers.count; i++) {
        const struct peer *peer = &exchange->peers.at[i];
        if (i > 0 && peer->turn == peer[-1].turn) continue;
        if (peer->is_receiver)
            plan_send(exchange, peer->rank);
        else
            plan_receive(exchange, peer->rank);
    }
}

tsr_messages *tsr_exchange_begin(tsr_planner *planner, int count, tsr_need *needs)
{
    struct exchange exchange = {.planner = planner, .sends.buffer = -1, .receives.buffer = -1};
    for (int i = 0; i < count; i++)
        for (int p = 0; p < needs[i].load->piece_count; p++)
            add_request(&exchange, &needs[i], &needs[i].load->pieces[p]);
    plan_messages(&exchange, exchange.direct.count, exchange.direct.at);
    for (int i = 0; i < exchange.in_trees.count; i++) plan_messages(&exchange, 1, &exchange.in_trees.at[i]);
    for (int dtype = 0; dtype < TSR_DTYPE_COUNT; dtype++) {
        const struct packing *packing = &exchange.packings[dtype];
        tsr_planner_launch(planner, &(tsr_launch){packing->kernel, packing->cells.count, .cells = packing->cells.at},
                           NULL);
    }
    return tsr_messages_start(planner, &exchange.sends, &exchange.receives);
}
